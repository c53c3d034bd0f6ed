package model

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

const (
	maxResponse = 1 << 20

	// maxTokens leaves room for a model that thinks before it answers.
	maxTokens = 4096
)

// An API is one way to call a model.
type API struct {
	DefaultURL string

	path    string
	prepare func(header http.Header, key, model string, p prompt) request
	read    func(response) (text, stop string)
	natural string // the stop reason of a reply that is complete
}

// APIs are by the name that the configuration uses.
var APIs = map[string]API{
	"anthropic": {"https://api.anthropic.com/v1", "/messages", prepareAnthropic, readAnthropic, "end_turn"},
	"openai":    {"https://api.openai.com/v1", "/chat/completions", prepareOpenAI, readOpenAI, "stop"},
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// A request sets no temperature, which reasoning models refuse.
type request struct {
	Model     string    `json:"model"`
	System    string    `json:"system,omitempty"`
	MaxTokens int       `json:"max_tokens,omitempty"`
	Messages  []message `json:"messages"`
}

// A response has the fields of both APIs.
type response struct {
	Content    []struct{ Type, Text string }
	StopReason string `json:"stop_reason"`

	Choices []struct {
		Message      message
		FinishReason string `json:"finish_reason"`
	}

	Error struct{ Type string }
}

func prepareAnthropic(header http.Header, key, model string, p prompt) request {
	header.Set("Anthropic-Version", "2023-06-01")
	if key != "" {
		header.Set("X-Api-Key", key)
	}
	return request{Model: model, System: p.system, MaxTokens: maxTokens, Messages: []message{{"user", p.user}}}
}

func readAnthropic(r response) (text, stop string) {
	for _, block := range r.Content {
		if block.Type == "text" {
			text += block.Text
		}
	}
	return text, r.StopReason
}

// prepareOpenAI sets no limit on tokens, since servers disagree about its name.
func prepareOpenAI(header http.Header, key, model string, p prompt) request {
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
	return request{Model: model, Messages: []message{{"system", p.system}, {"user", p.user}}}
}

func readOpenAI(r response) (text, stop string) {
	if len(r.Choices) != 1 {
		return "", ""
	}
	return r.Choices[0].Message.Content, r.Choices[0].FinishReason
}

// complete returns the model's whole reply. Its errors leave out the API's
// messages, which may quote the key.
func (a Approver) complete(ctx context.Context, key string, p prompt) (string, error) {
	client, err := a.Client()
	if err != nil {
		return "", err
	}
	client.Timeout = a.Timeout
	header := http.Header{"Content-Type": {"application/json"}}
	payload, err := json.Marshal(a.API.prepare(header, key, a.Model, p))
	if err != nil {
		return "", err
	}
	call, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(a.URL, "/")+a.API.path, bytes.NewReader(payload))
	if err != nil {
		return "", err
	}
	call.Header = header
	answer, err := client.Do(call)
	if err != nil {
		return "", err
	}
	defer answer.Body.Close()
	var decoded response
	err = json.NewDecoder(io.LimitReader(answer.Body, maxResponse)).Decode(&decoded)
	switch text, stop := a.API.read(decoded); {
	case answer.StatusCode != http.StatusOK:
		return "", fmt.Errorf("the model's API answered %d (%.40s); check url, model and api_key", answer.StatusCode, decoded.Error.Type)
	case err != nil:
		return "", fmt.Errorf("reading the answer of the model's API: %w", err)
	case stop != a.API.natural:
		return "", fmt.Errorf("the model did not finish its reply: it stopped with %.40q", stop)
	default:
		return text, nil
	}
}
