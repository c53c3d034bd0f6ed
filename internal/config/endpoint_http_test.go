package config_test

import (
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/config"
)

func TestHTTPEndpointMistakes(t *testing.T) {
	const host = "hosts = [\"api.test\"]\n"
	for attributes, want := range map[string]string{ //nolint:gosec // a password where none may be
		host + `graphql = "graphql"`:                                   "one plain path",
		host + `mcp = "/mcp/*"`:                                        "one plain path",
		host + "passthrough = true\ncredential = credential.key":       "credential would have no effect",
		host + "passthrough = true\ngit = true":                        "git would have no effect",
		"hosts = [\"http://api.test\"]\npassthrough = true":            "only TLS is passed through",
		host + `upstream_proxy = "proxy.test:3128"`:                    `is written "http://`,
		host + `upstream_proxy = "http://ann:hunter2@proxy.test:3128"`: "its login goes in upstream_proxy_credential",
		host + "upstream_proxy_credential = credential.key":            `kind "password"`,
	} {
		text := "credential \"token\" \"key\" { secret = env(\"KEY\") }\nendpoint \"http\" \"api\" {\n" + attributes + "\n}\n"
		_, err := config.Parse([]config.File{{Path: "test.hcl", Text: text}})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\n got %v\nwant %s", attributes, err, want)
		}
	}
}
