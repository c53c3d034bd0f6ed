package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/gateway/web"
	"github.com/wirelatch/wirelatch/parsers/kube"
)

// maxReply is the most that is read of an answer to the gateway's own request.
const maxReply = 8 << 20

// A client makes the gateway's own requests about one call, with the endpoint's
// login. Nothing that it reads goes to the agent.
type client struct {
	call   *web.Call
	permit *gateway.Permit
}

// A statusError is the API server's refusal.
type statusError struct {
	code    int
	message string // which may quote the object
}

func (e *statusError) Error() string {
	return fmt.Sprintf("the API server answered %d %s", e.code, http.StatusText(e.code))
}

func hasStatus(err error, code int) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && status.code == code
}

func (c client) do(ctx context.Context, method string, at url.URL, accept string, write kube.Write) ([]byte, error) {
	at.Scheme, at.Host = c.call.Request.URL.Scheme, c.call.Request.URL.Host
	request, err := http.NewRequestWithContext(ctx, method, at.String(), bytes.NewReader(write.Body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", accept)
	request.Header.Set("User-Agent", c.call.Request.UserAgent()) // which names the manager of the fields
	if write.ContentType != "" {
		request.Header.Set("Content-Type", write.ContentType)
	}
	logIn(c.call.Endpoint, request)
	response, err := c.permit.RoundTrip(request, gateway.Room{Reserve: c.call.Body.Reserve})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	switch {
	case err != nil:
		return nil, err
	case len(reply) > maxReply:
		return nil, fmt.Errorf("the reply is over %d MiB", maxReply>>20)
	case response.StatusCode >= http.StatusMultipleChoices:
		var status meta.Status
		_ = json.Unmarshal(reply, &status) // the code is enough
		return nil, &statusError{response.StatusCode, status.Message}
	}
	return reply, nil
}

const acceptJSON = "application/json"

func get[T any](ctx context.Context, c client, at url.URL, accept string) (result T, err error) {
	reply, err := c.do(ctx, http.MethodGet, at, accept, kube.Write{})
	if err == nil && json.Unmarshal(reply, &result) != nil {
		err = errors.New("the reply is not the JSON that was asked for")
	}
	return result, err
}
