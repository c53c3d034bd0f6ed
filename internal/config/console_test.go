package config

import (
	"strings"
	"testing"
)

func TestWhereTheConsoleIs(t *testing.T) {
	const open, pair = "console = \":6488\"\n", "console_cert_file = \"c\"\nconsole_key_file = \"k\"\n"
	for _, tt := range []struct{ attributes, url, problem string }{
		{``, "http://localhost:6488", ""},
		{`console = "[::1]:80"`, "http://localhost", ""},
		{`console = "127.0.0.2:7000"`, "http://127.0.0.2:7000", ""},
		{`console_url = "HTTPS://Gate.Example.com:443/"`, "https://gate.example.com", ""},
		{open + pair + `console_url = "https://gate.test:6488"`, "https://gate.test:6488", ""},
		{open + "plaintext = true\n" + `console_url = "http://localhost:8080"`, "http://localhost:8080", ""},
		{open, "", "off loopback the console needs TLS"},
		{open + "plaintext = true", "", "off loopback the console needs TLS"},
		{open + `console_url = "http://localhost:8080"`, "", "must start with https://"},
		{`console_url = "http://gate.test"`, "", "must start with https://"},
		{pair + `console_url = "http://localhost"`, "", "must start with https://"},
		{`console_url = "https://gate.test/console"`, "", "without a path"},
		{`console_url = "gate.test"`, "", "without a path"},
		{`console_cert_file = "c"`, "", "needs console_key_file"},
		{`console = "6488"`, "", `such as "127.0.0.1:6488"`},
	} {
		cfg, err := Parse([]File{{Path: "a.hcl", Text: "gateway {\n" + tt.attributes + "\n}"}})
		switch {
		case err != nil && (tt.problem == "" || !strings.Contains(err.Error(), tt.problem)):
			t.Errorf("%s: %v, want %q", tt.attributes, err, tt.problem)
		case err == nil && (tt.problem != "" || cfg.Gateway.ConsoleURL != tt.url):
			t.Errorf("%s: got %s, want %s%s", tt.attributes, cfg.Gateway.ConsoleURL, tt.url, tt.problem)
		}
	}
}
