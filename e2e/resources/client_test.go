package resources_test

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/testprograms"
)

// A server says how the client reaches it: by a command, or at a URL.
type server struct {
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// A client is the official TypeScript one, in a process of its own.
type client struct {
	t         *testing.T
	requests  *json.Encoder
	replies   *json.Decoder
	succeeded map[string]bool
}

func connect(t *testing.T, to server) *client {
	t.Helper()
	m := newMachine(t)
	m.env = append(m.env, "NODE_PATH="+testprograms.NodeModules(t))
	script, _ := filepath.Abs("client.cjs")
	settings, _ := json.Marshal(to)
	node := m.command(testprograms.Path(t, "clients", "node"), script, string(settings))
	node.Stderr = os.Stderr
	var (
		in  io.Writer
		out io.Reader
		err error
	)
	if in, err = node.StdinPipe(); err == nil {
		if out, err = node.StdoutPipe(); err == nil {
			err = node.Start()
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Wait() })
	return &client{t: t, requests: json.NewEncoder(in), replies: json.NewDecoder(out), succeeded: map[string]bool{}}
}

type hints struct{ ReadOnlyHint, DestructiveHint bool }

type reply struct {
	IsError bool
	Content []struct{ Text string }
	Tools   []struct {
		Name        string
		Annotations hints
	}
}

func (c *client) ask(request string) (answer reply) {
	c.t.Helper()
	if err := c.requests.Encode(json.RawMessage(request)); err != nil {
		c.t.Fatal(err)
	}
	if err := c.replies.Decode(&answer); err != nil {
		c.t.Fatalf("%s: %v", request, err)
	}
	return answer
}

func (c *client) tools() map[string]hints {
	tools := map[string]hints{}
	for _, tool := range c.ask(`{"kind": "list"}`).Tools {
		tools[tool.Name] = tool.Annotations
	}
	return tools
}

func (c *client) once(tool, arguments string) (text string, failed bool) {
	c.t.Helper()
	answer := c.ask(`{"kind": "call", "name": "` + tool + `", "arguments": ` + arguments + `}`)
	for _, part := range answer.Content {
		text += part.Text + "\n"
	}
	return text, answer.IsError
}

var unfinished = regexp.MustCompile(`^Not finished yet: .* Call retry with (\{.*\})`)

// call retries, as a model is told to, for as long as the call is unfinished.
func (c *client) call(tool, arguments string) (text string, failed bool) {
	c.t.Helper()
	text, failed = c.once(tool, arguments)
	for unfinished.MatchString(text) {
		text, failed = c.once("retry", unfinished.FindStringSubmatch(text)[1])
	}
	return text, failed
}

func (c *client) ok(tool, arguments string, want ...string) string {
	c.t.Helper()
	text, failed := c.call(tool, arguments)
	if failed {
		c.t.Fatalf("%s %s failed: %s", tool, arguments, text)
	}
	c.succeeded[tool] = true
	contains(c.t, text, want...)
	return text
}

func (c *client) fails(tool, arguments string, want ...string) {
	c.t.Helper()
	text, failed := c.call(tool, arguments)
	if !failed {
		c.t.Errorf("%s %s did not fail: %s", tool, arguments, text)
	}
	contains(c.t, text, want...)
}

// held makes a call that waits for a person, and returns the arguments to retry with.
func (c *client) held(tool, arguments string) string {
	c.t.Helper()
	text, _ := c.once(tool, arguments)
	if !unfinished.MatchString(text) {
		c.t.Fatalf("%s %s was not held: %s", tool, arguments, text)
	}
	return unfinished.FindStringSubmatch(text)[1]
}

var opening = regexp.MustCompile(`<<<UNTRUSTED (\w{26}): .*>>>\n`)

// unwrap returns the first piece of untrusted data in a result.
func unwrap(t *testing.T, text string) string {
	t.Helper()
	marker := opening.FindStringSubmatch(text)
	if marker == nil {
		t.Fatalf("nothing is wrapped in: %s", text)
	}
	_, rest, _ := strings.Cut(text, marker[0])
	data, _, closed := strings.Cut(rest, "\n<<<END "+marker[1]+">>>")
	if !closed {
		t.Fatalf("the marker is not closed in: %s", text)
	}
	return data
}
