package explain

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/lazy"
	"github.com/wirelatch/wirelatch/internal/server"
	"github.com/wirelatch/wirelatch/policy"
)

var (
	requestLine = lazy.Regexp(`(?i)^([a-z-]+) +((?:https?://|/)\S*)(?: +HTTP/[0-9.]+)?$`)
	sqlComment  = lazy.Regexp(`^\w+ +/\*.*\*/`) // as in SELECT /**/1
)

// readRequest hands the proxy's own reader a request that goes nowhere.
func readRequest(cfg *config.Config, q config.Question) (policy.Action, error) {
	parts := requestLine().FindStringSubmatch(strings.TrimSpace(q.Request))
	if parts == nil {
		return policy.Action{}, errors.New(`write a request as "METHOD /path" or "METHOD https://host/path"`)
	}
	method, target := strings.ToUpper(parts[1]), parts[2]
	if strings.HasPrefix(target, "/") {
		origin, err := originOf(cfg, q)
		if err != nil {
			return policy.Action{}, err
		}
		target = origin + target
	}
	request, err := http.NewRequest(method, target, strings.NewReader(q.Body))
	if err != nil {
		return policy.Action{}, err
	}
	for _, header := range q.Headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return policy.Action{}, fmt.Errorf(`write the header %q as "Name: value"`, header)
		}
		request.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host) // as a server reads it
	request.Header.Del("Host")
	endpoint, action := server.Dialects().Explain(cfg, q.Agent, request)
	if endpoint != nil && q.Endpoint != "" && endpoint.Name != q.Endpoint {
		return policy.Action{}, fmt.Errorf("%s belongs to endpoint %q, not %q", request.URL.Host, endpoint.Name, q.Endpoint)
	}
	return action, nil
}

// originOf supplies the scheme and host of a bare path. It does not guess among
// several hosts, since a rule can tell them apart.
func originOf(cfg *config.Config, q config.Question) (string, error) {
	endpoint, err := endpointFor(cfg, q, "a request", func(e *config.Endpoint) bool { return server.Dialects()[e.Kind] != nil })
	if err != nil {
		return "", err
	}
	if endpoint.Kubernetes != nil {
		return "https://" + endpoint.Kubernetes.Alias.Address(), nil
	}
	host := endpoint.Hosts[0]
	switch {
	case len(endpoint.Hosts) > 1 || host.IsWildcard():
		return "", fmt.Errorf("endpoint %q has more than one host; give the whole URL", endpoint.Name)
	case host.Plain:
		return "http://" + host.Address(), nil
	}
	return "https://" + host.Address(), nil
}
