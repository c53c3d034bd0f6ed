package main

import (
	"context"
	_ "embed"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/coder/websocket"
)

//go:embed protocols.hcl
var protocolsPolicy string

const (
	event          = `data: {"type": "content_block_delta", "delta": {"text": "one more word"}}` + "\n\n"
	eventsInStream = 200

	graphqlQuery = `{"query": "query Issues($owner: String!, $name: String!) { repository(owner: $owner, name: $name) { issues(first: 30, states: OPEN) { nodes { ...row } } } } fragment row on Issue { number title author { login } }", "variables": {"owner": "acme", "name": "shop"}}`
	toolCall     = `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "search", "arguments": {"text": "late orders", "limit": 20}}}`
)

var jsonResult = `{"result": "` + strings.Repeat("late order ", 90) + `"}`

func protocolsHandler(api) http.Handler {
	paths := http.NewServeMux()
	paths.HandleFunc("/shop.Echo/Say", echoGRPC)
	paths.HandleFunc("/completions", streamEvents)
	handleFeed(paths)
	paths.HandleFunc("/live", echoWebSocket)
	paths.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, jsonResult) // here and below, the client checks the length
	})
	return paths
}

func benchProtocols(ctx context.Context, b *bench) error {
	message := append(binary.BigEndian.AppendUint32([]byte{0}, 1000), noise()[:1000]...)
	grpc := call{method: http.MethodPost, path: "/shop.Echo/Say", contentType: "application/grpc", body: message, answer: len(message), http2: true}
	return b.compareAPI(ctx, protocolsPolicy, api{Name: "protocols"},
		load{"gRPC, 1 KB each way (calls/s)", 1, grpc.from(1)},
		load{"Server-sent events (events/s)", eventsInStream, post("/completions", `{"stream": true}`, eventsInStream*len(event)).from(1)},
		load{"WebSocket, 1 KB each way (round trips/s)", 1, openWebSocket},
		load{"GraphQL (queries/s)", 1, post("/graphql", graphqlQuery, len(jsonResult)).from(1)},
		load{"MCP, a rule on arguments (calls/s)", 1, post("/mcp", toolCall, len(jsonResult)).from(1)},
	)
}

func echoGRPC(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/grpc")
	_, _ = io.Copy(w, r.Body)
	_ = http.NewResponseController(w).Flush() // a gRPC server states no length
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
}

func streamEvents(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for range eventsInStream {
		_, _ = io.WriteString(w, event)
		_ = http.NewResponseController(w).Flush()
	}
}

func echoWebSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	for err == nil {
		var message []byte
		if _, message, err = conn.Read(r.Context()); err == nil {
			err = conn.Write(r.Context(), websocket.MessageBinary, message)
		}
	}
}

func openWebSocket(ctx context.Context, way httpWay) ([]step, error) {
	conn, _, err := websocket.Dial(ctx, way.base+"/live", &websocket.DialOptions{ //nolint:bodyclose // the library does
		HTTPClient: &http.Client{Transport: way.transport(ctx)},
		HTTPHeader: http.Header{"Authorization": {"Bearer " + way.token}},
	})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.CloseNow() })
	return []step{func(ctx context.Context) error {
		if err := conn.Write(ctx, websocket.MessageBinary, noise()[:1000]); err != nil {
			return err
		}
		_, _, err := conn.Read(ctx)
		return err
	}}, nil
}

const awsPolicy = `
credential "aws" "api" {
  access_key_id     = file("token")
  secret_access_key = file("token")
}
endpoint "http" "api" {
  hosts      = ["%s"]
  ca_file    = "api.pem"
  credential = credential.api
}
allow "uploads" {
  endpoints = [endpoint.api]
  verbs     = ["put"]
  targets   = ["/reports/**"]
}`

// benchAWS uploads as the SDKs do over TLS, with the payload unsigned.
func benchAWS(ctx context.Context, b *bench) error {
	const payload = "UNSIGNED-PAYLOAD"
	signer := v4.NewSigner()
	upload := func(size int) call {
		return call{method: http.MethodPut, path: fmt.Sprint("/reports/", size), body: noise()[:size], sign: func(way httpWay, r *http.Request) error {
			r.Header.Set("X-Amz-Content-Sha256", payload)
			return signer.SignHTTP(r.Context(), aws.Credentials{AccessKeyID: way.token, SecretAccessKey: way.token}, r, payload, "s3", "eu-west-1", time.Now())
		}}
	}
	return b.compareAPI(ctx, awsPolicy, api{Name: "uploads"},
		load{"SigV4, 1 KB upload (requests/s)", 1, upload(1000).from(1)},
		load{"SigV4, 64 MiB upload (MiB/s)", 64, upload(64 * mebibyte).from(1)},
	)
}

func storeUpload(w http.ResponseWriter, r *http.Request) {
	if received, _ := io.Copy(io.Discard, r.Body); r.URL.Path != fmt.Sprint("/reports/", received) {
		w.WriteHeader(http.StatusBadRequest)
	}
}
