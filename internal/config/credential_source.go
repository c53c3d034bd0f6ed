package config

import (
	"crypto/x509"
	"net"
	"os"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/wirelatch/wirelatch/credentials"
)

// secret reads where a secret of c is kept. It returns nil if the attribute is absent.
func (b *block) secret(name string, c *Credential) credentials.Source {
	describe(b, name, FormSecret, "", "")
	expr := b.expression(name)
	if expr == nil {
		return nil
	}
	var source credentials.Source
	switch function, arguments := b.call(expr); {
	case function == "env" && len(arguments) == 1:
		source, c.Unset = credentials.Env(arguments[0]), append(c.Unset, arguments[0])
		if arguments[0] != "" && !variableName().MatchString(arguments[0]) {
			b.fail(expr.Range(), `env takes the name of a variable, as in env("API_TOKEN"), and not its value`)
		}
	case function == "file" && len(arguments) == 1:
		source = credentials.File(b.absolute(arguments[0], expr.Range()))
	case function == "command" && len(arguments) > 0:
		if len(arguments) == 1 && strings.Contains(arguments[0], " ") && !strings.Contains(strings.Fields(arguments[0] + " /")[0], "/") {
			b.fail(expr.Range(), `no shell splits a command; give each argument by itself, as in command("op", "read", "op://vault/item/field")`)
		}
		if strings.Contains(arguments[0], "/") {
			arguments[0] = b.absolute(arguments[0], expr.Range())
		}
		source = credentials.Command{Args: arguments, Dir: b.absolute(".", expr.Range()), Refresh: b.refresh(), Egress: b.egress(nil)}
		c.Unset = append(c.Unset, "VAULT_TOKEN", "OP_SERVICE_ACCOUNT_TOKEN", "OP_CONNECT_TOKEN")
	case function == "vault" && len(arguments) == 2:
		egress := b.egress(func() string { return os.Getenv("VAULT_CACERT") })
		source = credentials.Vault{Path: strings.Trim(arguments[0], "/"), Field: arguments[1], Refresh: b.refresh(), Egress: egress}
		c.Unset = append(c.Unset, "VAULT_TOKEN")
	default:
		b.fail(expr.Range(), `the configuration never holds a secret; write %s = env("NAME"), file("PATH"), command("PROGRAM", "ARGUMENT", ...) or vault("PATH", "FIELD")`, name)
		return nil
	}
	c.Sources = append(c.Sources, source)
	return source
}

// call reads a function's name and its strings, which may also come as one list.
func (b *block) call(expr hcl.Expression) (function string, arguments []string) {
	call, problems := hcl.ExprCall(expr)
	if problems.HasErrors() {
		return "", nil
	}
	items := call.Arguments
	if len(items) == 1 {
		if list, problems := hcl.ExprList(items[0]); !problems.HasErrors() {
			items = list
		}
	}
	for _, item := range items {
		argument, _ := b.textOf(item)
		arguments = append(arguments, argument)
	}
	return call.Name, arguments
}

// refresh is zero for the source's own default.
func (b *block) refresh() time.Duration {
	every := b.duration("refresh", 0)
	if b.has("refresh") && every < time.Second {
		b.fail(b.at("refresh"), `refresh is how long a secret is reused, and at least "1s"`)
	}
	return every
}

// egress trusts the authorities in the file that caFile names, if it names one.
func (b *block) egress(caFile func() string) (egress credentials.Egress) {
	settings := b.config.Gateway
	listening, port, _ := net.SplitHostPort(settings.Proxy)
	for _, host := range []string{listening, strings.ToLower(settings.Advertise), "localhost", "127.0.0.1", "::1"} {
		egress.Self = append(egress.Self, net.JoinHostPort(host, port))
	}
	if caFile != nil {
		egress.Roots = func() (*x509.CertPool, error) { return ReadRoots(caFile()) }
	}
	return egress
}
