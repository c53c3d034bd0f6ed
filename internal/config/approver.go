package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/policy"
)

var approverKinds = map[string]func(*block, *Approver){
	"slack":   decodeSlack,
	"webhook": decodeWebhook,
	"model":   decodeModel,
}

// An Approver is a way to bring holds to someone.
type Approver struct {
	Name, Kind string
	At         hcl.Range

	// Model marks one that is not a person.
	Model bool

	// New makes one that has not been started.
	New func() approvals.Approver

	// Secrets are by attribute. Unset is as a credential's.
	Secrets map[string]credentials.Source
	Unset   []string

	// Definition differs whenever the block means something else.
	Definition string
}

func decodeApprover(b *block) {
	decode, ok := kindOf(b, approverKinds)
	if !ok {
		return
	}
	approver := &Approver{Name: b.name(), Kind: b.Labels[0], At: b.TypeRange, Secrets: map[string]credentials.Source{}, Definition: b.definition()}
	decode(b, approver)
	b.config.Approvers[approver.Name] = approver
}

// approverSecret reads where a secret that the approver needs is kept.
func (b *block) approverSecret(name string, a *Approver) {
	b.require(name, `env("NAME")`)
	var read Credential
	if source := b.secret(name, &read); source != nil {
		a.Secrets[name], a.Unset = source, append(a.Unset, read.Unset...)
		if variable, ok := source.(credentials.Env); ok {
			a.Unset = append(a.Unset, string(variable))
		}
	}
}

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

var accountForm = regexp.MustCompile(`^(slack|console|oidc|webhook|terminal):\S(.*\S)?$`)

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
		if !accountForm.MatchString(account.Text) {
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

// chain reads a rule's approvers.
func (b *block) chain() (chain []policy.Step) {
	for _, name := range b.references("approvers", "approver") {
		approver := b.config.Approvers[name.Text]
		step := policy.Step{Approver: name.Text, Model: approver != nil && approver.Model}
		if slices.Contains(chain, step) {
			b.fail(name.At, "approver %q is listed twice; to ask for several people, write quorum = 2", name.Text)
		}
		chain = append(chain, step)
	}
	return chain
}

// approval reads who must agree to what a hold rule holds.
func (b *block) approval() policy.Approval {
	approval := policy.Approval{Quorum: int(b.count("quorum", 0)), Signed: b.flag("signed"), ApprovesAlone: b.flag("approves_alone")}
	approval.Chain = b.chain()
	for _, name := range b.references("people", "person") {
		if !slices.Contains(approval.People, name.Text) {
			approval.People = append(approval.People, name.Text)
		}
	}
	switch needed := approval.PeopleNeeded(); {
	case approval.People != nil && needed > len(approval.People):
		b.fail(b.at("people"), "%s needs %d different people, and people lists %d", b, needed, len(approval.People))
	case !approval.ApprovesAlone:
	case !slices.ContainsFunc(approval.Chain, func(step policy.Step) bool { return step.Model }):
		b.fail(b.at("approves_alone"), "approves_alone is about a model, and approvers lists none")
	case approval.Signed || approval.Quorum > 1 || approval.People != nil:
		b.fail(b.at("approves_alone"), "a model cannot approve alone where signed, quorum or people ask for a person")
	}
	return approval
}
