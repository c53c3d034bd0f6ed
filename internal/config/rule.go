package config

import (
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	defaultHoldTimeout = 10 * time.Minute
	maxRuleName        = 200
)

func ruleDecoder(verdict policy.Verdict) func(*block) {
	return func(b *block) {
		before := len(b.problems)
		rule := b.rule("rule", b.scope())
		rule.Verdict, rule.When, rule.Require = verdict, b.expression("when"), b.expression("require")
		rule.Reason = strings.TrimSpace(b.text("reason", ""))
		if rule.Require != nil {
			rule.RequireText = strings.Join(strings.Fields(b.sourceText(rule.Require)), " ")
		}
		if verdict != policy.Deny {
			rule.Granted = b.flag("granted")
			rule.MaxRows, rule.MaxResultRows = b.count("max_rows", 0), b.count("max_result_rows", 0)
			rule.Budget = b.budget()
		}
		if verdict == policy.Hold {
			rule.AboveRows = b.count("above_rows", 0)
		}
		if verdict == policy.Hold || rule.Budget.Over == policy.Hold {
			rule.Approval = b.approval()
			if rule.Timeout = b.duration("timeout", defaultHoldTimeout); rule.Timeout == 0 {
				b.fail(b.at("timeout"), "a hold needs time to be answered; to refuse at once, use a deny")
			}
		} else if rule.Granted {
			rule.Chain = b.chain() // who is asked when an agent requests a grant
		}
		b.rejectUnread()
		b.skipRest() // reported once is enough
		if len(b.problems) == before {
			b.config.Rules = append(b.config.Rules, rule)
		}
	}
}

// rule reads what a mask has too.
func (b *block) rule(noun string, scope policy.Scope) *policy.Rule {
	if name := b.name(); strings.TrimSpace(name) == "" || len(name) > maxRuleName || plaintext.Line(name) != name {
		b.fail(b.TypeRange, "a %s needs a name of up to %d visible characters, for refusals to quote", noun, maxRuleName)
	}
	rule := &policy.Rule{Name: b.name(), At: b.TypeRange, Source: b.file.Text[b.Range().Start.Byte:b.Range().End.Byte], Scope: scope}
	for _, agent := range b.references("agents", "agent") {
		rule.Agents = append(rule.Agents, agent.Text)
	}
	return rule
}

func (b *block) scope() policy.Scope {
	return policy.Scope{
		Endpoints: b.references("endpoints", "endpoint"),
		Verbs:     b.texts("verbs"),
		Targets:   b.texts("targets"),
		Except:    b.texts("except"),
	}
}

func (l *loader) compileRules() {
	if len(l.config.Endpoints) < len(l.declared["endpoint"]) {
		return // an endpoint of unknown kind would make its rules look wrong too
	}
	var endpoints []policy.Endpoint
	for _, endpoint := range l.config.Endpoints {
		endpoints = append(endpoints, endpoint.Endpoint)
	}
	set, problems := policy.Compile(endpoints, l.config.Rules)
	if !problems.HasErrors() {
		set, problems = l.narrow(set, endpoints)
	}
	l.config.Policy, l.problems = set, append(l.problems, problems...)
}
