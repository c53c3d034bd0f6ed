// Package client calls the gateway's own API from the agent's side. It holds
// no authority but the agent's token, and decides nothing.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"os"
	"strings"

	"github.com/wirelatch/wirelatch/internal/agentapi"
)

const idleConnections = 32

// A Client is safe for concurrent use.
type Client struct {
	url, token string
	transport  *http.Transport
	database   string // the DATABASE_URL of a saved login
}

// New returns a client of the gateway at url. With no settings for TLS it trusts
// the system's roots, to which the agent's SSL_CERT_FILE adds the gateway.
func New(url, token string, settings *tls.Config) *Client {
	transport := &http.Transport{TLSClientConfig: settings, DisableCompression: true, MaxIdleConnsPerHost: idleConnections}
	return &Client{url: strings.TrimSuffix(url, "/"), token: token, transport: transport}
}

// FromEnvironment returns the client that `wirelatch env` has set up.
func FromEnvironment() (*Client, error) {
	url, token := os.Getenv("WIRELATCH_URL"), os.Getenv("WIRELATCH_TOKEN")
	if url == "" || token == "" {
		return nil, errors.New("WIRELATCH_URL and WIRELATCH_TOKEN are not set; start this with `wirelatch run`, or with the variables that `wirelatch env` prints")
	}
	return New(url, token, nil), nil
}

// An Error is the gateway's word that a call was refused or failed.
type Error struct {
	Status int
	agentapi.Failure
}

func (e *Error) Error() string {
	text := strings.TrimSpace(strings.TrimSuffix(e.Message, ".") + ". " + e.Hint)
	if e.AuditID != "" {
		text += " Audit id " + e.AuditID + "."
	}
	return text
}

// OnHold has a call tell held that it has begun to wait for a person. If the
// context then ends, the hold stays open, and once it is approved the same call goes through.
func OnHold(ctx context.Context, held func(holdID string)) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
		if id := header.Get(agentapi.HoldHeader); id != "" {
			held(id)
		}
		return nil
	}})
}

func (c *Client) send(ctx context.Context, method, path string, header http.Header, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, body)
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header = header.Clone()
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from the gateway at %s: %w; check that it runs, and whether a change went through before you retry it", c.url, err)
	}
	return response, nil
}

// Do sends one call. Unless the reply is a success, the error is an [*Error].
func (c *Client) Do(ctx context.Context, method, path string, header http.Header, body io.Reader) (*http.Response, error) {
	response, err := c.send(ctx, method, path, header, body)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusSwitchingProtocols {
		return response, nil
	}
	defer response.Body.Close()
	failure := &Error{Status: response.StatusCode}
	if json.NewDecoder(response.Body).Decode(&failure.Failure) != nil || failure.Message == "" {
		failure.Message, failure.Hint = c.url+" answered "+response.Status, "Check that WIRELATCH_URL is the gateway's."
	}
	return nil, failure
}

// Call posts JSON and reads the JSON that comes back.
func Call[Reply, Request any](ctx context.Context, c *Client, path string, request Request) (reply Reply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	response, err := c.Do(ctx, http.MethodPost, path, nil, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return reply, fmt.Errorf("the gateway's reply broke off: %w; check whether a change went through before you retry it", err)
	}
	return reply, json.Unmarshal(body, &reply)
}

// DialWith has dial open the client's connections. Call it before the first is needed.
func (c *Client) DialWith(dial func(ctx context.Context, address string) (net.Conn, error)) {
	c.transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) }
}
