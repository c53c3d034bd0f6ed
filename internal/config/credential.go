package config

import (
	"regexp"

	"github.com/hashicorp/hcl/v2"

	"github.com/wirelatch/wirelatch/credentials"
)

var credentialKinds = map[string]func(*block, *Credential){
	"password": decodePassword,
	"token":    decodeToken,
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

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (b *block) variable(name, fallback string) string {
	variable := b.text(name, fallback)
	if b.has(name) && !variableName.MatchString(variable) {
		b.fail(b.at(name), "%s must be the name of an environment variable, such as %q", name, fallback)
	}
	return variable
}

// secret reads where a secret of c is kept. It returns nil if the attribute is absent.
func (b *block) secret(name string, c *Credential) credentials.Source {
	expr := b.expression(name)
	if expr == nil {
		return nil
	}
	call, problems := hcl.ExprCall(expr)
	if problems.HasErrors() || len(call.Arguments) != 1 || (call.Name != "env" && call.Name != "file") {
		b.fail(expr.Range(), `the configuration never holds a secret; write %s = env("NAME") or file("PATH")`, name)
		return nil
	}
	argument, _ := b.textOf(call.Arguments[0])
	var source credentials.Source = credentials.Env(argument)
	if call.Name == "file" {
		source = credentials.File(b.absolute(argument, expr.Range()))
	}
	c.Sources = append(c.Sources, source)
	return source
}
