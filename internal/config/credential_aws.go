package config

import (
	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/lazy"
)

var awsRegion = lazy.Regexp(`^[a-z]+(-[a-z]+)+-\d+$`)

func decodeAWS(b *block, c *Credential) {
	c.HTTP = credentials.SigV4{Keys: b.awsKeys(c)}
	c.Variables = []credentials.Variable{
		{Name: "AWS_ACCESS_KEY_ID", Value: credentials.AWSPlaceholder},
		{Name: "AWS_SECRET_ACCESS_KEY", Value: credentials.AWSPlaceholder},
	}
}

func decodeRDS(b *block, c *Credential) {
	b.require("user", `"app"`)
	c.Database = credentials.RDSLogin{User: b.text("user", ""), Region: b.matching("region", awsRegion(), `"eu-west-1"`), Keys: b.awsKeys(c)}
}

func (b *block) awsKeys(c *Credential) credentials.AWSKeys {
	switch {
	case !b.has("keys"):
		const orKeys = `, or else keys = command("aws", "configure", "export-credentials")`
		b.require("access_key_id", `env("AWS_ACCESS_KEY_ID")`+orKeys)
		b.require("secret_access_key", `env("AWS_SECRET_ACCESS_KEY")`+orKeys)
	case b.has("access_key_id") || b.has("secret_access_key") || b.has("session_token"):
		b.fail(b.at("keys"), "keys stands for access_key_id, secret_access_key and session_token; remove it or them")
	}
	c.Unset = append(c.Unset, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN", "AWS_PROFILE", "AWS_CREDENTIAL_EXPIRATION")
	return credentials.AWSKeys{
		ID: b.secret("access_key_id", c), Secret: b.secret("secret_access_key", c),
		SessionToken: b.secret("session_token", c), Document: b.secret("keys", c),
	}
}
