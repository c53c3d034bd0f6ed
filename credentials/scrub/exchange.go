package scrub

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strings"
)

// ErrWithheld means that a response was not passed on, or not to its end,
// because it could not be cleared of secrets.
var ErrWithheld = errors.New("the response was withheld")

// An Exchange sends requests with secrets in them, and returns responses without.
type Exchange struct {
	// Sign puts the secrets into a request, and returns them.
	Sign func(*http.Request) (*Set, error)

	Transport http.RoundTripper
	Budget    Budget
}

// RoundTrip implements [http.RoundTripper]. No secret gets into the caller's request.
func (e Exchange) RoundTrip(request *http.Request) (*http.Response, error) {
	outgoing := copyRequest(request)
	wanted := widenRange(outgoing)
	response, set, err := e.send(outgoing)
	if err != nil {
		return nil, err
	}
	// The transport writes trailers to its own response, which is not handed on.
	clean := *response
	clean.Request, clean.Trailer = request, response.Trailer.Clone()
	set.header(clean.Header)
	clean.Status = set.Replace(clean.Status)
	if response.StatusCode == http.StatusSwitchingProtocols {
		clean.Body, err = set.upgraded(response)
	} else if response.ContentLength != 0 && request.Method != http.MethodHead && response.Body != http.NoBody {
		var content io.Reader
		if isPart(&clean) {
			content, err = e.part(set, &clean, wanted)
		} else {
			content, err = set.whole(&clean, e.Budget)
		}
		clean.Body = &body{content: content, set: set, from: response, to: &clean}
	} else {
		clean.Body = &body{content: response.Body, set: set, from: response, to: &clean}
	}
	if err != nil {
		response.Body.Close()
		if errors.Is(err, errNeedsWhole) {
			return e.RoundTrip(withoutRange(request))
		}
		return nil, set.error(err)
	}
	return &clean, nil
}

// send signs and sends a request that is the Exchange's own to change.
func (e Exchange) send(request *http.Request) (*http.Response, *Set, error) {
	offerOnlyReadable(request.Header)
	set, err := e.Sign(request)
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, nil, err
	}
	if trace := httptrace.ContextClientTrace(request.Context()); trace != nil && trace.Got1xxResponse != nil {
		// The newer hook runs first, and the caller's gets the same map.
		request = request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
			Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
				set.header(http.Header(header))
				return nil
			},
		}))
	}
	response, err := e.Transport.RoundTrip(request)
	return response, set, set.error(err)
}

// copyRequest shares the trailers, which are filled in as the body is read.
func copyRequest(request *http.Request) *http.Request {
	copied := *request
	copied.URL, copied.Header = new(*request.URL), request.Header.Clone()
	return &copied
}

// offerOnlyReadable keeps the agent from choosing a form that hides a secret.
func offerOnlyReadable(header http.Header) {
	coding := "identity"
	if acceptsGzip(header) && rangeHeader(header) == "" {
		coding = "gzip"
	}
	header.Set("Accept-Encoding", coding)
	for _, name := range []string{"Accept-Charset", "Grpc-Accept-Encoding", "Connect-Accept-Encoding", "Sec-Websocket-Extensions"} {
		delete(header, name)
	}
	if strings.Contains(strings.ToLower(strings.Join(header["Upgrade"], ",")), "h2") {
		header.Del("Upgrade") // the answer would come in HTTP/2's compressed headers
	}
}

func (s *Set) header(header http.Header) {
	for _, values := range header {
		for i, value := range values {
			values[i] = s.Replace(value)
		}
	}
}

// error drops the chain of an error that quotes a secret.
func (s *Set) error(err error) error {
	if err == nil || !s.Contains(err.Error()) {
		return err
	}
	return errors.New(s.Replace(err.Error()))
}

// A body is scrubbed content, followed by scrubbed trailers.
type body struct {
	content  io.Reader
	set      *Set
	from, to *http.Response
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.content.Read(p)
	if err == io.EOF && len(b.from.Trailer) > 0 {
		b.to.Trailer = b.from.Trailer.Clone()
		b.set.header(b.to.Trailer)
	}
	return n, b.set.error(err)
}

func (b *body) Close() error { return b.set.error(b.from.Body.Close()) }
