package config

import (
	"net/http"
	"slices"

	"golang.org/x/net/http/httpguts"

	"github.com/wirelatch/wirelatch/credentials"
)

func decodeToken(b *block, c *Credential) {
	b.require("secret", `env("NAME")`)
	b.apiKey(c, credentials.APIKey{Secret: b.secret("secret", c)})
}

// apiKey reads what all kinds of token share: where it goes, and the agent's variable.
func (b *block) apiKey(c *Credential, key credentials.APIKey) {
	key.Placeholder = credentials.Placeholder(c.Name)
	key.Places = credentials.Places{Query: b.strings("query"), Fields: b.strings("fields")}
	for _, header := range b.texts("headers") {
		name := http.CanonicalHeaderKey(header.Text)
		if !httpguts.ValidHeaderFieldName(name) || slices.Contains(unfitHeaders, name) {
			b.fail(header.At, `a secret cannot go in this header; give a name alone, such as "Authorization" or "X-Goog-Api-Key"`)
		}
		key.Places.Headers = append(key.Places.Headers, name)
	}
	key.Places.Headers = slices.Compact(slices.Sorted(slices.Values(key.Places.Headers)))
	key.Places.Fields = slices.Compact(slices.Sorted(slices.Values(key.Places.Fields)))
	c.HTTP = key
	c.Variables = []credentials.Variable{{Name: b.variable("variable", VariableName(c.Name, "TOKEN")), Value: key.Placeholder}}
}

var unfitHeaders = []string{"Host", "Connection", "Content-Length", "Content-Type", "Cookie", "Proxy-Authorization", "Transfer-Encoding", "Upgrade"}

// confineCredential objects to hosts where a secret could reach a stranger,
// unless the endpoint opts in. Call it once the hosts and credential are read.
func (b *block) confineCredential(e *Endpoint) {
	onWildcard, inPlaintext := b.flag("credential_on_wildcard"), b.flag("credential_in_plaintext")
	if e.Credential == nil {
		return
	}
	for _, host := range e.Hosts {
		if host.IsWildcard() && !onWildcard {
			b.fail(b.at("credential"), "whoever runs a host under %s would be sent credential %q; name the hosts exactly, or set credential_on_wildcard = true", host.Name, e.Credential.Name)
		}
		switch {
		case !host.Plain:
		case e.Credential.HTTP == nil:
			b.fail(b.at("credential"), "a client certificate needs TLS, which http://%s lacks; remove http://", host.Name)
		case !IsLoopback(host.Name) && !inPlaintext:
			b.fail(b.at("credential"), "credential %q would cross the network to http://%s unencrypted; use HTTPS, or set credential_in_plaintext = true", e.Credential.Name, host.Name)
		}
	}
}
