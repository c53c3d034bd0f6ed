package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/lazy"
)

// A Person is someone who answers holds, under one account or several.
type Person struct {
	Name     string
	Accounts []string // those of their keys too

	ConsoleAccess
}

// PersonOf names the account's owner, or is "".
func (c *Config) PersonOf(account string) string {
	for name, person := range c.People {
		if slices.ContainsFunc(person.Accounts, func(own string) bool { return sameAccount(own, account) }) {
			return name
		}
	}
	return ""
}

// MayAnswer says why the named person has no say about the agent, if so. A role
// in the console binds its holder everywhere.
func (c *Config) MayAnswer(name, agent string) error {
	switch person := c.People[name]; {
	case person == nil:
		return fmt.Errorf("no person is named %q", name)
	case person.Role == RoleViewer:
		return fmt.Errorf("%s is a viewer, who cannot answer", name)
	case person.Role == RoleApprover && !slices.Contains(person.Agents, agent):
		return fmt.Errorf("agent %q is not among those that %s answers for", agent, name)
	}
	return nil
}

// sameAccount ignores letter case in email addresses, as those who write them do.
func sameAccount(a, b string) bool {
	return a == b || (strings.Contains(a, "@") && strings.EqualFold(a, b))
}

var accountForm = lazy.Regexp(`^(slack|console|oidc|webhook|terminal):\S(.*\S)?$`)

func decodePerson(b *block) {
	b.requireIdentifier()
	person := &Person{Name: b.name(), ConsoleAccess: b.consoleAccess()}
	claim := func(account string, at hcl.Range) {
		if owner := b.config.PersonOf(account); owner != "" {
			b.fail(at, "this already belongs to person %q, who would then count twice", owner)
		}
		person.Accounts = append(person.Accounts, account)
	}
	for _, account := range b.texts("accounts") {
		if !accountForm().MatchString(account.Text) {
			b.fail(account.At, `an account is slack:, console:, oidc:, webhook: or terminal: and then its id there, as in "slack:U0123456"`)
		}
		claim(account.Text, account.At)
	}
	for _, key := range b.texts("keys") {
		if account, err := approvals.KeyAccount(key.Text); err != nil {
			b.fail(key.At, "%v", err)
		} else {
			claim(account, key.At)
		}
	}
	if own := "console:" + person.Name; person.Role != NoRole && !slices.Contains(person.Accounts, own) {
		claim(own, b.at("role"))
	}
	if !b.has("accounts") && person.Role == NoRole {
		b.require("keys", `["ssh-ed25519 AAAA..."], or accounts = ["slack:U0123456"]`)
	}
	b.config.People[person.Name] = person
}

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
