package run

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"time"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/box"
	"github.com/wirelatch/wirelatch/internal/config"
)

const (
	dialTimeout   = 10 * time.Second
	retryInterval = 250 * time.Millisecond
)

// A Gateway is one agent's way to a gateway, on this machine or through a tunnel.
type Gateway struct {
	agent       string
	environment *agentenv.Environment
	ownFiles    []string
	commands    judging

	// Where this process dials the listeners, which need not be where the agent does.
	proxy, postgres string
	proxyTLS        *tls.Config // nil for none
	api             *client.Client
	open            func(ctx context.Context, address string) (net.Conn, error)
}

// Local mints a token for the gateway that cfg describes.
func Local(cfg *config.Config, options agentenv.Options) (*Gateway, error) {
	environment, err := agentenv.New(cfg, options)
	if err != nil {
		return nil, err
	}
	g := &Gateway{agent: options.Agent, environment: environment, ownFiles: cfg.OwnFiles(), commands: judgingOf(cfg, options.Agent)}
	g.open = func(ctx context.Context, address string) (net.Conn, error) {
		return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	}
	g.postgres, _ = cfg.Gateway.AgentAddress(cfg.Gateway.Postgres)
	address, needsTLS := cfg.Gateway.AgentAddress(cfg.Gateway.Proxy)
	if g.proxy = address; needsTLS {
		g.proxyTLS = &tls.Config{MinVersion: tls.VersionTLS12}
		g.proxyTLS.ServerName, _, _ = net.SplitHostPort(address)
		if g.proxyTLS.RootCAs, err = config.ReadRoots(filepath.Join(g.filesDir(), "ca.pem")); err != nil {
			return nil, err
		}
	}
	g.api = client.New(environment.Get("WIRELATCH_URL"), g.token(), g.proxyTLS)
	return g, nil
}

// Joined is the gateway at the other end of this machine's tunnel. A confined
// command reaches it through its own loopback.
func Joined(ctx context.Context, saved *box.Box, agent string, confined bool) (*Gateway, error) {
	joined, err := saved.Current(ctx)
	if err != nil {
		return nil, err
	}
	if agent != joined.Agent {
		return nil, fmt.Errorf("this machine has joined a gateway as agent %q; name that agent, or a local gateway's configuration with -c", joined.Agent)
	}
	var options agentenv.BoxOptions
	if confined {
		options.Proxy, options.Postgres = fmt.Sprint("127.0.0.1:", box.ProxyPort), fmt.Sprint("127.0.0.1:", box.PostgresPort)
	}
	environment, err := agentenv.ForBox(joined, options)
	if err != nil {
		return nil, err
	}
	g := &Gateway{agent: agent, environment: environment, proxy: joined.Proxy, postgres: joined.Postgres, open: box.Dial}
	g.api = client.New("http://"+joined.Proxy, g.token(), nil)
	g.api.DialWith(box.Dial)
	return g, nil
}

func (g *Gateway) token() string { return g.environment.Get("WIRELATCH_TOKEN") }

// filesDir holds the files that the agent's variables name.
func (g *Gateway) filesDir() string { return filepath.Dir(g.environment.Get("SSL_CERT_FILE")) }

// listeners maps where the agent's variables lead to where this process dials.
func (g *Gateway) listeners() (map[string]string, error) {
	proxy, err := url.Parse(g.environment.Get("WIRELATCH_URL"))
	if err != nil {
		return nil, err
	}
	listeners := map[string]string{proxy.Host: g.proxy}
	if host := g.environment.Get("PGHOST"); host != "" {
		listeners[net.JoinHostPort(host, g.environment.Get("PGPORT"))] = g.postgres
	}
	return listeners, nil
}

// watch refuses an agent that is stopped, and calls kill when it becomes so. It
// outlasts restarts of the gateway, during which the command has no way out.
func (g *Gateway) watch(ctx context.Context, kill func(error), options Options) error {
	await, err := g.beginWatch(ctx)
	if refusal := refusalIn(err); refusal != nil {
		return fmt.Errorf("the command was not started: %w", refusal)
	} else if err != nil {
		options.notify("no gateway answers at %s, so the command can reach nothing until one does", g.proxy)
	}
	go func() {
		for ; ctx.Err() == nil; await, err = g.beginWatch(ctx) {
			if err == nil {
				err = await()
			}
			if refusal := refusalIn(err); refusal != nil {
				kill(fmt.Errorf("the command was killed: %w", refusal))
				return
			}
			time.Sleep(retryInterval)
		}
	}()
	return nil
}

func (g *Gateway) beginWatch(ctx context.Context) (await func() error, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer time.AfterFunc(dialTimeout, cancel).Stop()
	response, err := g.api.Do(ctx, http.MethodGet, agentapi.WatchPath, nil, nil) //nolint:bodyclose // await does
	if err != nil {
		cancel()
		return nil, err
	}
	return func() error {
		defer cancel()
		defer response.Body.Close()
		refusal := &client.Error{Status: http.StatusForbidden}
		if err := json.NewDecoder(response.Body).Decode(&refusal.Failure); err != nil {
			return err
		}
		return refusal
	}, nil
}

// refusalIn is nil if asking again could help.
func refusalIn(err error) error {
	refusal, ok := errors.AsType[*client.Error](err)
	switch {
	case !ok || refusal.Status >= http.StatusInternalServerError:
		return nil
	case refusal.Reason != "":
		return errors.New(refusal.Reason)
	}
	return refusal
}
