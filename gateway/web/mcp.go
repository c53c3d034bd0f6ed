package web

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"slices"

	"github.com/wirelatch/wirelatch/parsers/web"
)

// An mcpAnswer speaks to an MCP client.
type mcpAnswer struct {
	*web.MCPRequest
	call *Call
}

// reject answers each request with a JSON-RPC error. Clients take an HTTP 403
// for a lost login, and end the session.
func (m mcpAnswer) reject(w http.ResponseWriter, failure *Failure) {
	if m.IDs == nil {
		failure.Write(w)
		return
	}
	type rpcError struct {
		Code    int      `json:"code"`
		Message string   `json:"message"`
		Data    *Failure `json:"data"`
	}
	type rpcResponse struct {
		Version string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Error   rpcError        `json:"error"`
	}
	var responses []rpcResponse
	for _, id := range m.IDs {
		responses = append(responses, rpcResponse{"2.0", json.RawMessage(id), rpcError{failure.Status, failure.Line(), failure}})
	}
	body := encodeJSON(responses[0])
	if m.IsBatch {
		body = encodeJSON(responses)
	}
	respond(w, http.StatusOK, "application/json", body)
}

// filterTools drops from a listing the tools that the agent could never call.
func (m mcpAnswer) filterTools(response *http.Response) error {
	filter := func(message []byte) []byte {
		return web.FilterTools(message, func(tool string) bool {
			return web.Callable(m.call.Config.Policy, m.call.Agent, m.call.Endpoint.Name, tool, m.call.Profiles...)
		})
	}
	messages := bufio.NewScanner(&countedReader{Reader: response.Body, budget: m.call.Body})
	messages.Buffer(nil, web.MaxBody)
	switch mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); mediaType {
	case "application/json":
		messages.Split(scanAll)
		response.Body = &filteredBody{Closer: response.Body, messages: messages, filter: filter}
	case "text/event-stream":
		messages.Split(scanEvents)
		response.Body = &filteredBody{Closer: response.Body, messages: messages, filter: func(event []byte) []byte { return filterEvent(event, filter) }}
	default:
		return nil
	}
	response.ContentLength = -1
	response.Header.Del("Content-Length")
	return nil
}

// A countedReader charges the agent for a listing, which is kept until it is whole.
type countedReader struct {
	io.Reader
	budget *Body
}

func (r *countedReader) Read(p []byte) (int, error) {
	const copies = 4 // a buffer that doubles, the filtered text, and the event around it
	n, err := r.Reader.Read(p)
	return n, cmp.Or(r.budget.Reserve(copies*n), err)
}

// A filteredBody passes on each message as soon as it is whole.
type filteredBody struct {
	io.Closer
	messages *bufio.Scanner
	filter   func([]byte) []byte
	ready    []byte
}

func (b *filteredBody) Read(p []byte) (int, error) {
	for len(b.ready) == 0 {
		if !b.messages.Scan() {
			return 0, cmp.Or(b.messages.Err(), io.EOF)
		}
		b.ready = b.filter(b.messages.Bytes())
	}
	n := copy(p, b.ready)
	b.ready = b.ready[n:]
	return n, nil
}

func scanAll(data []byte, atEOF bool) (int, []byte, error) {
	if !atEOF || len(data) == 0 {
		return 0, nil, nil
	}
	return len(data), data, nil
}

// scanEvents splits after each empty line.
func scanEvents(data []byte, atEOF bool) (int, []byte, error) {
	end := 0
	for line := range bytes.Lines(data) {
		if end += len(line); string(line) == "\n" || string(line) == "\r\n" {
			return end, data[:end], nil
		}
	}
	return scanAll(data, atEOF)
}

// filterEvent changes the data of a server-sent event, and keeps its other fields.
func filterEvent(event []byte, filter func([]byte) []byte) []byte {
	var data, others []byte
	for line := range bytes.Lines(event) {
		if rest, isData := bytes.CutPrefix(line, []byte("data:")); isData {
			data = append(data, rest...)
		} else {
			others = append(others, line...)
		}
	}
	filtered := filter(data)
	if bytes.Equal(filtered, data) {
		return event
	}
	return slices.Concat([]byte("data: "), filtered, []byte("\n"), others)
}
