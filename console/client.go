package console

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/wirelatch/wirelatch/approvals"
)

// A Client speaks to the gateway that uses a state folder on this machine.
type Client struct {
	StateDir string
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
	body, err := json.Marshal(answer)
	if err != nil {
		return approvals.Hold{}, err
	}
	return call[approvals.Hold](ctx, c, http.MethodPost, "/holds/"+url.PathEscape(id)+"/answer", body)
}

func call[T any](ctx context.Context, c Client, method, path string, body []byte) (result T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://wirelatch"+path, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	transport := http.Transport{DisableKeepAlives: true, DialContext: c.dial}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	// The router redirects an id that is empty or all dots.
	if response.StatusCode == http.StatusNotFound || response.Header.Get("Location") != "" {
		return result, approvals.ErrUnknown
	}
	if response.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(response.Body)
		return result, errors.New(strings.TrimSpace(string(message)))
	}
	err = json.NewDecoder(response.Body).Decode(&result)
	return result, err
}

func (c Client) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	conn, err := atSocket(c.StateDir, func(path string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
	if err != nil {
		return nil, fmt.Errorf("no gateway answers for state_dir %s; start one with `wirelatch serve`, as the same user (%w)", c.StateDir, err)
	}
	return conn, nil
}
