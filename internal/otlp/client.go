package otlp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/net/http/httpguts"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/config"
)

const (
	protobufType = "application/x-protobuf"

	maxResponseBytes = 64 << 10
	maxRetryAfter    = 5 * time.Minute
)

// errRefused means that sending the same bytes again would not help.
var errRefused = errors.New("the collector refused the request")

// A client posts to one path of a collector.
type client struct {
	url     string
	http    *http.Client
	headers credentials.Source
	keeper  *credentials.Keeper
}

func newClient(settings *config.OTLP, signal string, keeper *credentials.Keeper) (*client, error) {
	sender, err := settings.Egress.Client()
	if err != nil {
		return nil, fmt.Errorf("otlp_ca_file: %w", err)
	}
	transport := sender.Transport.(*http.Transport)
	transport.DisableKeepAlives, transport.IdleConnTimeout = false, 30*time.Second
	return &client{url: settings.URL + "/v1/" + signal, http: sender, headers: settings.Headers, keeper: keeper}, nil
}

// header reads otlp_headers, which is written as OTEL_EXPORTER_OTLP_HEADERS is, or with a pair on each line.
func (c *client) header(ctx context.Context) (http.Header, error) {
	header := http.Header{"User-Agent": {"wirelatch"}}
	if c.headers != nil {
		secret, err := c.keeper.Read(ctx, c.headers)
		if err != nil {
			return nil, fmt.Errorf("otlp_headers: %w", err)
		}
		for pair := range strings.FieldsFuncSeq(secret.Reveal(), func(r rune) bool { return r == ',' || r == '\n' || r == '\r' }) {
			name, escaped, paired := strings.Cut(pair, "=")
			value, err := url.PathUnescape(strings.TrimSpace(escaped))
			if name = strings.TrimSpace(name); err != nil || !paired || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return nil, fmt.Errorf("otlp_headers: %s must hold NAME=VALUE pairs, separated by commas, with %%2C for a comma and %%25 for a percent sign", c.headers)
			}
			header.Set(name, value)
		}
	}
	header.Set("Content-Type", protobufType)
	header.Set("Content-Encoding", "gzip")
	return header, nil
}

// post returns the response to a request that was accepted, in whole or in part.
func (c *client) post(ctx context.Context, body []byte) ([]byte, error) {
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.StatelessCompression) // which keeps no memory between batches
	_, err := packer.Write(body)
	if err := errors.Join(err, packer.Close()); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, &packed)
	if err != nil {
		return nil, err
	}
	if request.Header, err = c.header(ctx); err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))

	// The body of a failure is not shown, since it may repeat a header.
	status := fmt.Errorf("%s answered %d %s", c.url, response.StatusCode, http.StatusText(response.StatusCode))
	switch code := response.StatusCode; {
	case code == http.StatusBadRequest || code == http.StatusRequestEntityTooLarge:
		return nil, fmt.Errorf("%w: %w", errRefused, status)
	case code/100 != 2:
		return nil, audit.Later{Err: status, Pause: retryAfter(response.Header.Get("Retry-After"))}
	case kind == "text/html":
		return nil, fmt.Errorf("%s answered with a web page, as no collector does", c.url)
	case kind != protobufType:
		return nil, err
	}
	return answer, err
}

func retryAfter(value string) time.Duration {
	var pause time.Duration
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		pause = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(value); err == nil {
		pause = time.Until(at)
	}
	return min(pause, maxRetryAfter)
}
