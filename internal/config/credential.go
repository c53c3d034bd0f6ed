package config

import (
	"regexp"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/lazy"
)

var credentialKinds = map[string]func(*block, *Credential){
	"password":               decodePassword,
	"token":                  decodeToken,
	"basic":                  decodeBasic,
	"client_certificate":     decodeClientCertificate,
	"oauth2":                 decodeOAuth2,
	"github_app":             decodeGitHubApp,
	"google_service_account": decodeGoogleAccount,
	"aws":                    decodeAWS,
	"rds_iam":                decodeRDS,
}

func decodeCredential(b *block) {
	decode, ok := kindOf(b, credentialKinds)
	if !ok {
		return
	}
	credential := &Credential{Kind: b.Labels[0], At: b.TypeRange, definition: b.definition()}
	credential.Name = b.name()
	decode(b, credential)
	b.config.Credentials[credential.Name] = credential
}

func decodePassword(b *block, c *Credential) {
	b.require("user", `"app"`)
	c.Database = credentials.Password{User: b.text("user", ""), Secret: b.secret("secret", c)}
}

func decodeBasic(b *block, c *Credential) {
	b.require("user", `"deploy"`)
	b.require("secret", `env("NAME")`)
	login := credentials.Basic{Placeholder: credentials.Placeholder(c.Name), User: b.text("user", ""), Secret: b.secret("secret", c)}
	if !basicUser().MatchString(login.User) {
		b.fail(b.at("user"), "user is a name alone, without a colon; the password goes in secret")
	}
	c.HTTP = login
	c.Variables = []credentials.Variable{
		{Name: b.variable("user_variable", VariableName(c.Name, "USER")), Value: login.User},
		{Name: b.variable("variable", VariableName(c.Name, "PASSWORD")), Value: login.Placeholder},
	}
}

func decodeClientCertificate(b *block, c *Credential) {
	b.require("certificate", `file("client.crt")`)
	b.require("key", `file("client.key")`)
	pair := credentials.ClientCertificate{
		Chain: b.secret("certificate", c), Key: b.secret("key", c),
		Password: credentials.Password{User: b.text("user", ""), Secret: b.secret("password", c)},
	}
	c.Certificate, c.Database = pair.Load, pair
}

var (
	basicUser    = lazy.Regexp(`^[^:[:cntrl:]]*$`)
	variableName = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

func (b *block) variable(name, fallback string) string {
	variable := b.text(name, fallback)
	if b.has(name) && !variableName().MatchString(variable) {
		b.fail(b.at(name), "%s must be the name of an environment variable, such as %q", name, fallback)
	}
	return variable
}

// matching reads a required string of a certain form.
func (b *block) matching(name string, form *regexp.Regexp, example string) string {
	b.require(name, example)
	text := b.text(name, "")
	if text != "" && !form.MatchString(text) {
		b.fail(b.at(name), "expected something like %s = %s", name, example)
	}
	return text
}
