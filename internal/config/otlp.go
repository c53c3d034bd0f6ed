package config

import (
	"crypto/x509"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/credentials"
)

// OTLP says where the audit log is exported to, over OTLP/HTTP.
type OTLP struct {
	URL          string // without /v1/logs or /v1/traces
	Logs, Traces bool
	Headers      credentials.Source // may be nil
	Egress       credentials.Egress

	caFile string
	unset  []string
}

func (o *OTLP) describe() string {
	if o == nil {
		return ""
	}
	return fmt.Sprint(o.URL, o.Logs, o.Traces, o.Headers, o.caFile)
}

// Sources are the gateway block's secrets.
func (s Settings) Sources() []credentials.Source {
	if s.OTLP == nil || s.OTLP.Headers == nil {
		return s.Shared.Sources()
	}
	return append(s.Shared.Sources(), s.OTLP.Headers)
}

// Unset are the variables that lead to those secrets, which no agent may inherit.
func (s Settings) Unset() (names []string) {
	if s.Shared != nil {
		names = append(names, s.Shared.unset...)
	}
	if s.OTLP != nil {
		names = append(names, s.OTLP.unset...)
	}
	return names
}

func decodeOTLP(b *block) *OTLP {
	var read Credential
	o := &OTLP{URL: strings.TrimRight(b.text("otlp_url", ""), "/"), Headers: b.secret("otlp_headers", &read), caFile: b.path("otlp_ca_file", "")}
	signals := b.oneOf("otlp_signals", "both", "both", "logs", "traces")
	if !b.has("otlp_url") {
		for _, name := range []string{"otlp_headers", "otlp_ca_file", "otlp_signals"} {
			if b.has(name) {
				b.fail(b.at(name), "%s has no effect without otlp_url; set that too, or remove this", name)
			}
		}
		return nil
	}
	switch address, err := url.Parse(o.URL); {
	case err != nil || !slices.Contains([]string{"http", "https"}, address.Scheme) || address.Hostname() == "" || strings.ContainsAny(o.URL, "@?#"):
		b.fail(b.at("otlp_url"), `otlp_url is a collector's OTLP/HTTP address, such as "https://otel.internal:4318"; a login goes in otlp_headers`)
	case strings.HasSuffix(o.URL, "/v1/logs") || strings.HasSuffix(o.URL, "/v1/traces"):
		b.fail(b.at("otlp_url"), "leave /v1/logs and /v1/traces out of otlp_url, since they are added; otlp_signals chooses between them")
	case !credentials.IsSafeServiceURL(o.URL) && !b.config.Gateway.Plaintext:
		b.fail(b.at("otlp_url"), "off loopback otlp_url must start with https://, unless plaintext = true says that the network is private")
	}
	o.Logs, o.Traces, o.unset, o.Egress = signals != "traces", signals != "logs", read.Unset, b.egress(nil)
	o.Egress.Roots = func() (*x509.CertPool, error) { return ReadRoots(o.caFile) }
	return o
}
