package config

import (
	"net"
	"net/url"
	"slices"
	"strings"
)

// ConsoleSettings are the gateway block's attributes for the web console.
type ConsoleSettings struct {
	// Console is the address to listen on.
	Console string

	// ConsoleURL is the origin that people open, spelled as a browser sends it.
	ConsoleURL string

	// ConsoleCertFile and ConsoleKeyFile are both set if the console speaks TLS itself.
	ConsoleCertFile, ConsoleKeyFile string
}

// ConsoleOnLocalhost reports whether the console listens where the name localhost leads.
func (s ConsoleSettings) ConsoleOnLocalhost() bool {
	host, _, _ := net.SplitHostPort(s.Console)
	return slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, strings.ToLower(host))
}

// ConsoleBehindProxy reports whether something else ends the console's TLS.
func (s ConsoleSettings) ConsoleBehindProxy() bool {
	return s.ConsoleCertFile == "" && strings.HasPrefix(s.ConsoleURL, "https:")
}

func decodeConsoleSettings(b *block, plaintext bool) ConsoleSettings {
	before := len(b.problems)
	s := ConsoleSettings{
		Console:         b.listenAddress("console", "127.0.0.1:6488"),
		ConsoleCertFile: b.path("console_cert_file", ""),
		ConsoleKeyFile:  b.path("console_key_file", ""),
	}
	stated := b.text("console_url", "")
	if b.has("console_cert_file") || b.has("console_key_file") {
		b.require("console_cert_file", `"console.crt"`)
		b.require("console_key_file", `"console.key"`)
		b.require("console_url", `"https://wirelatch.example.com:6488"`)
	}
	if len(b.problems) > before {
		return s
	}
	host, port, _ := net.SplitHostPort(s.Console)
	local := IsLoopback(host)
	if stated == "" && local {
		if s.ConsoleOnLocalhost() {
			host = "localhost" // a passkey cannot belong to an IP address
		}
		stated = "http://" + net.JoinHostPort(host, port)
	}
	origin, ok := originOf(stated)
	switch {
	case stated == "":
		b.fail(b.at("console"), `off loopback the console needs TLS: add console_url = "https://HOST", and console_cert_file and console_key_file unless a TLS proxy is in front`)
	case !ok:
		b.fail(b.at("console_url"), `console_url is a scheme and host without a path, such as "https://wirelatch.example.com"`)
	case origin.Scheme == "http" && (s.ConsoleCertFile != "" || !IsLoopback(origin.Hostname()) || (!local && !plaintext)):
		b.fail(b.at("console_url"), "console_url must start with https://, unless both it and the listener are on loopback and there is no certificate")
	default:
		s.ConsoleURL = origin.String()
	}
	return s
}

// originOf drops what a browser would: capitals, a default port and a last slash.
func originOf(text string) (*url.URL, bool) {
	origin, err := url.Parse(strings.ToLower(strings.TrimSuffix(text, "/")))
	if err != nil {
		return nil, false
	}
	usualPort, known := map[string]string{"http": "80", "https": "443"}[origin.Scheme]
	bare := &url.URL{Scheme: origin.Scheme, Host: origin.Host}
	ok := known && *origin == *bare && validHostName(origin.Hostname()) && (origin.Port() == "" || validPort(origin.Port()))
	bare.Host = strings.TrimSuffix(strings.TrimSuffix(bare.Host, ":"), ":"+usualPort)
	return bare, ok
}
