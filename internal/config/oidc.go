package config

import "github.com/wirelatch/wirelatch/credentials"

// OIDC is the provider through which people log in to the console.
type OIDC struct {
	Issuer, ClientID string
	ClientSecret     credentials.Source // nil for a public client
	Egress           credentials.Egress
}

func decodeOIDC(b *block) {
	b.require("issuer", `"https://accounts.example.com"`)
	b.require("client_id", `"wirelatch"`)
	// As a credential that no endpoint can name, the secret is checked at the
	// start, redacted everywhere and kept out of agents' environments.
	client := &Credential{Kind: "oidc", At: b.TypeRange}
	client.Name = "oidc client"
	b.config.OIDC = &OIDC{
		Issuer: b.text("issuer", ""), ClientID: b.text("client_id", ""), ClientSecret: b.secret("client_secret", client), Egress: b.service(client).Egress,
	}
	b.config.Credentials[client.Name] = client
	if issuer := b.config.OIDC.Issuer; issuer != "" && !credentials.IsSafeServiceURL(issuer) {
		b.fail(b.at("issuer"), "issuer must be an https:// address")
	}
}
