// Package testblock turns a recorded action into a test block. Whatever an
// agent wrote stays inside an HCL string.
package testblock

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/lazy"
)

// maxText is the longest statement or request line that a test quotes. It keeps
// a block readable, and its strings within what a configuration may hold.
const maxText = 900

// ownWords are how the gateway describes a Postgres message that has no SQL.
var ownWords = lazy.Regexp(`^(connect|fast-path call of) `)

// For returns a test block that expects a decision's verdict.
func For(record audit.Record) (string, error) {
	q, err := questionOf(record)
	if err != nil {
		return "", err
	}
	test := config.Test{Name: "as recorded in " + string(record.ID), Question: q, Verdict: record.Verdict}
	if record.HoldID != "" {
		test.Verdict = "hold" // what the policy said, whatever a person then did
	}
	if len(record.Effects) == 0 && test.Verdict == "deny" {
		test.Reason = record.Reason
	}
	return Write(test), nil
}

// questionOf returns a decision's action: as its text where the log has all that
// gave it meaning, and else as the effect that decided it. The log keeps no
// headers, bodies or facts, so a condition on those needs them added.
func questionOf(record audit.Record) (config.Question, error) {
	if record.Kind != audit.KindDecision {
		return config.Question{}, errors.New("only a decision can become a test")
	}
	q := config.Question{Agent: record.Agent, Endpoint: record.Endpoint}
	whole := record.TextCut == nil && strings.TrimSpace(record.Text) != "" && len(record.Text) <= maxText
	effect := record.Effect
	if effect == nil && len(record.Effects) > 0 {
		effect = &record.Effects[0]
	}
	switch {
	case whole && record.Protocol == "postgres" && !ownWords().MatchString(record.Text) && !dependsOnSession(record):
		q.SQL = record.Text
	case whole && saysAll(record):
		q.Request = record.Text
	case effect != nil:
		q.Verb, q.Target, q.Implied = effect.Verb, effect.Target, effect.Implied
	default:
		return q, errors.New("the record has no effect, and no whole statement or request, to test")
	}
	return q, nil
}

var usesSession = lazy.Regexp(`(?i)^\s*(execute|fetch|move)\b`)

func dependsOnSession(record audit.Record) bool {
	return len(record.Effects) > 0 && usesSession().MatchString(record.Text)
}

// saysAll reports whether a request's effects follow from its first line.
func saysAll(record audit.Record) bool {
	method, _, _ := strings.Cut(record.Text, " ")
	switch record.Protocol {
	case "http":
		return method != "CONNECT" && !slices.ContainsFunc(record.Effects, func(e audit.Effect) bool { return !strings.EqualFold(e.Verb, method) })
	case "kubernetes":
		return method == "GET" || method == "DELETE"
	}
	return false
}

// Write returns the block of a test whose action is SQL, a request line or one effect.
func Write(test config.Test) string {
	file := hclwrite.NewFile()
	body := file.Body().AppendNewBlock("test", []string{test.Name}).Body()
	text := func(attribute, value string) {
		if value != "" {
			body.SetAttributeValue(attribute, cty.StringVal(value))
		}
	}
	for _, typ := range []struct{ name, value string }{{"agent", test.Agent}, {"endpoint", test.Endpoint}} {
		if typ.value != "" {
			body.SetAttributeRaw(typ.name, reference(typ.name, typ.value))
		}
	}
	text("sql", test.SQL)
	text("request", test.Request)
	text("verb", test.Verb)
	text("target", test.Target)
	if test.Implied {
		body.SetAttributeValue("implied", cty.True)
	}
	text("verdict", test.Verdict)
	text("reason", test.Reason)
	return string(file.Bytes())
}

var identifier = lazy.Regexp(`^[A-Za-z][A-Za-z0-9_-]*$`)

// reference quotes a name that could not be a block's, so that loading refuses it.
func reference(typ, name string) hclwrite.Tokens {
	if !identifier().MatchString(name) {
		return hclwrite.TokensForValue(cty.StringVal(fmt.Sprintf("%s.%s", typ, name)))
	}
	return hclwrite.TokensForTraversal(hcl.Traversal{hcl.TraverseRoot{Name: typ}, hcl.TraverseAttr{Name: name}})
}
