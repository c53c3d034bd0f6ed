package config

import (
	"slices"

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
	}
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
