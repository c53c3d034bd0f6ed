package config

import (
	"net/url"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/lazy"
)

func (b *block) service(c *Credential) credentials.Service {
	caFile := b.path("ca_file", "")
	return credentials.Service{Credential: c.Name, Definition: c.definition, Egress: b.egress(func() string { return caFile })}
}

func (b *block) serviceURL(name, fallback string, service credentials.Service) string {
	text := b.text(name, fallback)
	switch address, _ := url.Parse(text); {
	case text == "":
	case !credentials.IsSafeServiceURL(text):
		b.fail(b.at(name), "%s is sent secrets, so it must be an https:// URL, without a login in it", name)
	case slices.Contains(service.Egress.Self, strings.ToLower(address.Host)):
		b.fail(b.at(name), "%s is the gateway's own address; give that of the service", name)
	}
	return text
}

func decodeOAuth2(b *block, c *Credential) {
	b.require("token_url", `"https://login.example.com/oauth/token"`)
	b.require("client_id", `"..."`)
	issuer := credentials.OAuth2{
		Service: b.service(c), ClientID: b.text("client_id", ""), Scopes: b.strings("scopes"), Parameters: url.Values{},
		ClientSecret: b.secret("client_secret", c), RefreshToken: b.secret("refresh_token", c), StateDir: b.config.Gateway.StateDir,
	}
	issuer.TokenURL = b.serviceURL("token_url", "", issuer.Service)
	for _, name := range []string{"audience", "resource"} {
		if value := b.text(name, ""); value != "" {
			issuer.Parameters.Set(name, value)
		}
	}
	if !b.has("refresh_token") {
		b.require("client_secret", `env("NAME"), or a refresh_token`)
	} else if len(issuer.Scopes)+len(issuer.Parameters) > 0 {
		b.fail(b.at("refresh_token"), "a refresh token keeps what it was granted; remove scopes, audience and resource")
	}
	b.apiKey(c, credentials.APIKey{Issuer: issuer})
}

var (
	gitHubID         = lazy.Regexp(`^[\w.]+$`)
	gitHubPermission = lazy.Regexp(`^([a-z_]+):(read|write|admin)$`)
)

func decodeGitHubApp(b *block, c *Credential) {
	b.require("private_key", `file("app.private-key.pem")`)
	issuer := credentials.GitHubApp{
		Service: b.service(c), PrivateKey: b.secret("private_key", c), Permissions: map[string]string{},
		AppID: b.matching("app_id", gitHubID(), `"123456"`), InstallationID: b.matching("installation_id", gitHubID(), `"12345678"`),
	}
	issuer.APIURL = strings.TrimSuffix(b.serviceURL("api_url", "https://api.github.com", issuer.Service), "/")
	for _, repository := range b.texts("repositories") {
		if strings.Contains(repository.Text, "/") {
			b.fail(repository.At, "name a repository without its owner, which the installation decides")
		}
		issuer.Repositories = append(issuer.Repositories, repository.Text)
	}
	for _, permission := range b.texts("permissions") {
		if match := gitHubPermission().FindStringSubmatch(permission.Text); match != nil {
			issuer.Permissions[match[1]] = match[2]
		} else {
			b.fail(permission.At, `a permission is written "contents:read" or "pull_requests:write"`)
		}
	}
	b.apiKey(c, credentials.APIKey{Issuer: issuer})
}

func decodeGoogleAccount(b *block, c *Credential) {
	b.require("key", `file("service-account.json")`)
	issuer := credentials.GoogleAccount{Service: b.service(c), Key: b.secret("key", c), Scopes: b.strings("scopes"), Subject: b.text("subject", "")}
	if issuer.Scopes == nil {
		issuer.Scopes = []string{"https://www.googleapis.com/auth/cloud-platform"}
	}
	b.apiKey(c, credentials.APIKey{Issuer: issuer})
	c.Unset = append(c.Unset, "GOOGLE_APPLICATION_CREDENTIALS")
}
