package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/config"
)

func TestApproverKindsSayWhatIsWrong(t *testing.T) {
	const (
		slack  = `channel = "C01AB"; bot_token = env("B"); `
		socket = slack + `app_token = env("A"); `
		signed = slack + `users = ["U01AB"]; signing_secret = env("S"); `
		model  = `model = "m"; policy = "p"; `
	)
	for _, tt := range []struct{ kind, attributes, want string }{
		{"slack", socket + `groups = ["S01AB"]`, "<nil>"},
		{"slack", signed, "<nil>"},
		{"slack", socket, "to say who may answer"},
		{"slack", socket + `users = ["@someone"]`, "Copy member ID"},
		{"slack", slack + `users = ["U01AB"]`, "needs app_token"},
		{"slack", `channel = "#ops"`, "foot of the channel's details"},
		{"slack", signed + `app_token = env("A")`, "remove one"},
		{"slack", signed + `listen = ":6490"`, "must be on loopback"},
		{"slack", signed + `api_url = "http://slack.example.com/api"`, "https://"},
		{"webhook", `url = "https://example.com"`, "needs secret"},
		{"webhook", `url = "http://example.com"; secret = env("S")`, "https://"},
		{"webhook", `url = "https://example.com"; secret = "hunter2"`, "never holds a secret"},
		{"webhook", `url = "https://example.com"; secret = env("S"); timeout = "1h"`, `at most "4m"`},
		{"model", model + `api = "openai"; url = "http://localhost:8000/v1"`, "<nil>"},
		{"model", model + `api = "anthropic"`, "needs api_key"},
		{"model", model + `api = "antropic"`, "anthropic"},
	} {
		text := fmt.Sprintf("approver %q \"a\" {\n%s\n}\n", tt.kind, strings.ReplaceAll(tt.attributes, ";", "\n"))
		if _, err := config.Parse([]config.File{{Path: "a.hcl", Text: text}}); !strings.Contains(fmt.Sprint(err), tt.want) {
			t.Errorf("%sgave %v, want %q", text, err, tt.want)
		}
	}
}
