package calls

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/wirelatch/wirelatch/internal/agentapi"
)

const maxReply = 512 << 10

type fetchArguments struct {
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty" jsonschema:"to log in, send the placeholder that what_may_i_do shows, as in Authorization: Bearer PLACEHOLDER"`
}

type requestArguments struct {
	Method string `json:"method"`
	fetchArguments
	Body string `json:"body,omitempty"`
}

func httpTools() []Tool {
	return []Tool{
		newTool("fetch", Reads, needs("http", "get"), func(r *Runner, ctx context.Context, in fetchArguments) Result {
			return r.request(ctx, requestArguments{Method: http.MethodGet, fetchArguments: in})
		}, "Gets a URL through the gateway, and follows redirects."),
		newTool("http_request", Destroys, needs("http", "post", "put", "patch", "delete", "query", "mutation", "call"), (*Runner).request,
			"Sends an HTTP request with any method through the gateway."),
	}
}

// route returns the latest outline, for the certificate and addresses in it.
func (r *Runner) route(ctx context.Context) (*agentapi.Outline, error) {
	if outline := r.outline.Load(); outline != nil {
		return outline, nil
	}
	return r.Outline(ctx)
}

func (r *Runner) request(ctx context.Context, in requestArguments) Result {
	request, err := http.NewRequestWithContext(ctx, strings.ToUpper(in.Method), in.URL, strings.NewReader(in.Body))
	if err != nil || request.URL.Host == "" || (request.URL.Scheme != "https" && request.URL.Scheme != "http") {
		return failed("Nothing was sent. Give a method such as POST, and a whole URL such as https://api.example.com/items.")
	}
	for name, value := range in.Headers {
		request.Header.Set(name, value)
	}
	request.Header.Set(agentapi.HoldHeader, "tell")
	outline, err := r.route(ctx)
	if err != nil {
		return failure(err)
	}
	transport, err := r.client.Proxy(outline)
	if err != nil {
		return failure(err)
	}
	web := &http.Client{Transport: transport}
	if request.Method != http.MethodGet {
		web.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	response, err := web.Do(request)
	if err != nil {
		return failed("The request got no answer. See what_may_i_do for the hosts that you can reach.").with([]byte(err.Error()), false)
	}
	defer response.Body.Close()
	return httpResult(response)
}

func httpResult(response *http.Response) Result {
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	result := done("HTTP %d %s.", response.StatusCode, http.StatusText(response.StatusCode))
	cut := len(body) > maxReply
	switch {
	case err != nil:
		result.Failed, result.Summary = true, result.Summary+" The body broke off. Check whether a change went through before you retry."
	case response.StatusCode >= http.StatusBadRequest:
		result.Failed, result.Summary = true, result.Summary+" If the body says that wirelatch denied it, see what_may_i_do; otherwise correct the request."
	case cut:
		result.Summary += fmt.Sprintf(" The body is cut at %d KiB; ask for a page or a Range.", maxReply>>10)
	}
	if result = result.with(body[:min(len(body), maxReply)], cut); result.Base64 {
		return result
	}
	var head string
	for _, name := range []string{"Content-Type", "Location", "Link", "Retry-After"} {
		if value := response.Header.Get(name); value != "" {
			head += name + ": " + value + "\n"
		}
	}
	result.Data = strings.TrimPrefix(head+"\n", "\n") + result.Data
	return result
}
