package console

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/access"
)

// ErrNoGateway means that nothing listens on a state folder's socket.
var ErrNoGateway = errors.New("no gateway answers")

// A Client speaks to the gateway that uses a state folder on this machine or,
// about holds alone, to the console of one elsewhere.
type Client struct {
	StateDir string

	// URL is the console's. Roots are nil for the system's own.
	URL   string
	Roots *x509.CertPool

	// Key signs answers, and every request to URL.
	Key ssh.Signer
}

// Holds lists the pending holds, and with all, those lately finished too.
func (c Client) Holds(ctx context.Context, all bool) ([]approvals.Hold, error) {
	path := "/holds"
	if all {
		path += "?all"
	}
	return call[[]approvals.Hold](ctx, c, http.MethodGet, path, nil)
}

// Hold returns one hold in full.
func (c Client) Hold(ctx context.Context, id string) (HoldDetail, error) {
	return call[HoldDetail](ctx, c, http.MethodGet, "/holds/"+url.PathEscape(id), nil)
}

// Answer approves or denies a hold.
func (c Client) Answer(ctx context.Context, id string, answer approvals.Answer) (approvals.Hold, error) {
	return post[approvals.Hold](ctx, c, "/holds/"+url.PathEscape(id)+"/answer", answer)
}

// AnswerSigned signs for the hold as the person saw it, so that the answer is
// of no use for anything else.
func (c Client) AnswerSigned(ctx context.Context, seen HoldDetail, answer approvals.Answer) (_ approvals.Hold, err error) {
	if !seen.HasBody(seen.Body) {
		return approvals.Hold{}, errors.New("the body is not the one that the card describes; nothing was signed")
	}
	answer.Signature = approvals.NewSignature()
	if answer.Signature.Value, err = approvals.SignSSH(c.Key, approvals.Statement(seen.Hold, answer)); err != nil {
		return approvals.Hold{}, err
	}
	return c.Answer(ctx, seen.ID, answer)
}

// Connections lists the live ones.
func (c Client) Connections(ctx context.Context) ([]gateway.Connection, error) {
	return call[[]gateway.Connection](ctx, c, http.MethodGet, "/connections", nil)
}

// Supervise gives an order, and returns those that were in force before it.
func (c Client) Supervise(ctx context.Context, order approvals.Order) ([]approvals.Order, error) {
	return post[[]approvals.Order](ctx, c, "/orders", order)
}

// LeaveNote is [gateway.Gate.LeaveNote].
func (c Client) LeaveNote(ctx context.Context, note access.Note) error {
	_, err := post[struct{}](ctx, c, "/notes", note)
	return err
}

// RevokeTokens is [gateway.Gate.RevokeTokens].
func (c Client) RevokeTokens(ctx context.Context, choice access.TokenChoice, by, reason string) ([]access.Token, error) {
	return post[[]access.Token](ctx, c, "/tokens/revoke", revokeRequest{choice, by, reason})
}

// Grant is [gateway.Gate.Grant].
func (c Client) Grant(ctx context.Context, grant access.Grant, ttl time.Duration) (access.Grant, error) {
	return post[access.Grant](ctx, c, "/grants", grantRequest{grant, ttl})
}

// RevokeGrant is [gateway.Gate.RevokeGrant].
func (c Client) RevokeGrant(ctx context.Context, id, by, reason string) (access.Grant, error) {
	return post[access.Grant](ctx, c, "/grants/revoke", revokeRequest{access.TokenChoice{ID: id}, by, reason})
}

func post[Result, Asked any](ctx context.Context, c Client, path string, asked Asked) (result Result, err error) {
	body, err := json.Marshal(asked)
	if err != nil {
		return result, err
	}
	return call[Result](ctx, c, http.MethodPost, path, body)
}

func call[T any](ctx context.Context, c Client, method, path string, body []byte) (result T, err error) {
	response, err := c.send(ctx, method, path, body)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	// The router redirects an id that is empty or all dots.
	if strings.HasPrefix(path, "/holds/") && (response.StatusCode == http.StatusNotFound || response.Header.Get("Location") != "") {
		return result, approvals.ErrUnknown
	}
	if response.StatusCode != http.StatusOK {
		const maxMessage = 2000
		message, _ := io.ReadAll(io.LimitReader(response.Body, maxMessage))
		return result, errors.New(strings.TrimSpace(string(message)))
	}
	err = json.NewDecoder(response.Body).Decode(&result)
	return result, err
}

func (c Client) send(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	const patience = 30 * time.Second
	base, transport := "http://wirelatch", &http.Transport{DisableKeepAlives: true, DialContext: c.dial}
	if c.URL != "" {
		base = strings.TrimSuffix(c.URL, "/") + signedPrefix
		transport.DialContext = (&net.Dialer{Timeout: patience}).DialContext
		transport.TLSClientConfig = &tls.Config{RootCAs: c.Roots, MinVersion: tls.VersionTLS12}
		transport.TLSHandshakeTimeout, transport.ResponseHeaderTimeout = patience, patience
	}
	request, err := http.NewRequestWithContext(ctx, method, base+path, bytes.NewReader(body))
	if err == nil && c.URL != "" {
		err = c.signRequest(request)
	}
	if err != nil {
		return nil, err
	}
	response, err := transport.RoundTrip(request)
	if errors.As(err, new(x509.UnknownAuthorityError)) {
		err = fmt.Errorf("%w; name the CA of the console's certificate with --ca-file", err)
	}
	return response, err
}

func (c Client) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	conn, err := atSocket(c.StateDir, func(path string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
	if err != nil {
		return nil, fmt.Errorf("%w for state_dir %s; start one with `wirelatch serve`, as the same user (%w)", ErrNoGateway, c.StateDir, err)
	}
	return conn, nil
}
