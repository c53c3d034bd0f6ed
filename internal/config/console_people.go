package config

import (
	"slices"

	"github.com/wirelatch/wirelatch/credentials"
)

// A Role is what a person may do in the console. Each includes those before it.
type Role int

// The zero Role cannot log in.
const (
	NoRole Role = iota
	RoleViewer
	RoleApprover
	RoleOwner
)

var roleNames = []string{"none", "viewer", "approver", "owner"}

func (r Role) String() string { return roleNames[r] }

// ConsoleAccess is the part of a person block that is about the console.
type ConsoleAccess struct {
	Role Role

	// Agents are those whom the person sees. An owner sees all.
	Agents []string
}

func (b *block) consoleAccess() ConsoleAccess {
	access := ConsoleAccess{Role: Role(max(0, slices.Index(roleNames, b.oneOf("role", "none", roleNames...))))}
	for _, agent := range b.references("agents", "agent") {
		access.Agents = append(access.Agents, agent.Text)
	}
	if access.Role == RoleViewer || access.Role == RoleApprover {
		b.require("agents", "[agent.NAME], since only an owner sees every agent")
	} else if b.has("agents") {
		b.fail(b.at("agents"), `agents is for role = "approver" or "viewer", and would have no effect here`)
	}
	return access
}

// OIDC is the provider through which people log in to the console.
type OIDC struct {
	Issuer, ClientID string
	ClientSecret     credentials.Source // nil for a public client
	CAFile           string
}

func decodeOIDC(b *block) {
	b.require("issuer", `"https://accounts.example.com"`)
	b.require("client_id", `"wirelatch"`)
	// As a credential that no endpoint can name, the secret is checked at the
	// start, redacted everywhere and kept out of agents' environments.
	client := &Credential{Kind: "oidc", At: b.TypeRange}
	client.Name = "oidc client"
	b.config.OIDC = &OIDC{
		Issuer: b.text("issuer", ""), ClientID: b.text("client_id", ""), ClientSecret: b.secret("client_secret", client), CAFile: b.path("ca_file", ""),
	}
	b.config.Credentials[client.Name] = client
	if issuer := b.config.OIDC.Issuer; issuer != "" && !credentials.IsSafeServiceURL(issuer) {
		b.fail(b.at("issuer"), "issuer must be an https:// address")
	}
}
