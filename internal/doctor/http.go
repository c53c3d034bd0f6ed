package doctor

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
)

// A wrapping puts the placeholder in a request, as one kind of client would.
type wrapping func(*http.Request)

func inHeader(name, value string) wrapping {
	return func(r *http.Request) { r.Header.Set(name, value) }
}

// wrappings are the usual ways to send the credential with a GET. There are none
// if only the service's own client can say where it goes.
func wrappings(credential *config.Credential) (ways []wrapping) {
	if credential == nil {
		return nil
	}
	switch signer := credential.HTTP.(type) {
	case nil: // a client certificate
		return []wrapping{func(*http.Request) {}}
	case credentials.Basic:
		return []wrapping{func(r *http.Request) { r.SetBasicAuth("", signer.Placeholder) }}
	case credentials.APIKey:
		for _, name := range signer.Places.HeaderNames() {
			if name == "Authorization" {
				ways = append(ways, inHeader(name, "Bearer "+signer.Placeholder), inHeader(name, "Token "+signer.Placeholder),
					func(r *http.Request) { r.SetBasicAuth("x-access-token", signer.Placeholder) })
			} else {
				ways = append(ways, inHeader(name, signer.Placeholder))
			}
		}
		for _, name := range signer.Places.Query {
			ways = append(ways, func(r *http.Request) { r.URL.RawQuery = url.Values{name: {signer.Placeholder}}.Encode() })
		}
	}
	return ways
}

// trySigning gets whatever the credential must first be issued, such as an OAuth
// token, for a request that goes nowhere. The gateway would only say that it failed.
func (p *patient) trySigning(ctx context.Context, credential *config.Credential) error {
	if credential == nil {
		return nil
	}
	keeper := p.examiner.Keeper().For(credential.Name)
	if credential.Certificate != nil {
		if _, err := credential.Certificate(ctx, keeper); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://wirelatch.invalid/", nil)
	if err != nil || credential.HTTP == nil {
		return err
	}
	if _, aws := credential.HTTP.(credentials.SigV4); aws {
		request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+credentials.AWSPlaceholder+"/20000101/us-east-1/sts/aws4_request, SignedHeaders=host, Signature=0")
	}
	return credential.HTTP.Sign(keeper, request)
}

func checkHTTP(ctx context.Context, p *patient, endpoint *config.Endpoint) []Finding {
	if proxy := endpoint.HTTP.Proxy; proxy != nil && p.lacks(ctx, proxy.Credential) {
		return untried()
	}
	if err := p.trySigning(ctx, endpoint.Credential); err != nil {
		return []Finding{refusedLogin(endpoint.Credential, err)}
	}
	hosts := map[string]config.Host{}
	for _, host := range endpoint.Hosts {
		hosts[host.Address()] = host
	}
	return each(hosts, func(host config.Host) []Finding {
		return []Finding{tryHost(ctx, p.examiner.Permit(endpoint), endpoint, host)}
	})
}

func tryHost(ctx context.Context, permit *gateway.Permit, endpoint *config.Endpoint, host config.Host) Finding {
	if host.IsWildcard() {
		return found(Skipped, "%s is no one host", host.Name)
	}
	if endpoint.HTTP.Passthrough {
		conn, err := permit.Dial(ctx, host)
		if err != nil {
			return unreachable(endpoint, err)
		}
		conn.Close()
		return found(Passed, "%s takes connections", host.Address())
	}
	ways := wrappings(endpoint.Credential)
	status, err := get(ctx, permit, host, ways)
	answer := fmt.Sprintf("%s answers GET / with %d", host.Address(), status)
	switch {
	case err != nil:
		return unreachable(endpoint, fmt.Errorf("%s: %w", host.Address(), err))
	case status >= http.StatusInternalServerError:
		return found(Warning, "%s", answer).mend("See whether the service is down.")
	case endpoint.Credential == nil:
		return found(Passed, "%s", answer)
	case ways == nil:
		return found(Passed, "%s; the credential is at hand, and only a real call can try it", answer)
	case status == http.StatusUnauthorized:
		return refusedLogin(endpoint.Credential, fmt.Errorf("%s, and so refuses the credential", answer))
	case status == http.StatusForbidden:
		return found(Warning, "%s, which may be about the path or the credential", answer).mend("If agents' calls fail too, renew the credential at %s.", config.Position(endpoint.Credential.At))
	}
	return found(Passed, "%s, and does not refuse the credential there", answer)
}

// get returns the status of the first way that is not answered with 401.
func get(ctx context.Context, permit *gateway.Permit, host config.Host, ways []wrapping) (int, error) {
	origin := url.URL{Scheme: "https", Host: host.Address(), Path: "/"}
	if host.Plain {
		origin.Scheme = "http"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, origin.String(), nil)
	if err != nil {
		return 0, err
	}
	if slices.Contains([]string{"https:443", "http:80"}, origin.Scheme+":"+host.Port) {
		request.Host = host.Address()[:len(host.Address())-len(host.Port)-1]
	}
	request.Header.Set("User-Agent", "wirelatch-doctor")
	if len(ways) > 0 {
		ways[0](request)
	}
	response, err := permit.RoundTrip(request, gateway.Room{})
	if err != nil {
		return 0, err
	}
	response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized && len(ways) > 1 {
		return get(ctx, permit, host, ways[1:])
	}
	return response.StatusCode, nil
}
