package config_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/parsers/web"
	"github.com/wirelatch/wirelatch/policy"
)

var update = flag.Bool("update", false, "write docs/reference.md")

const referenceIntroduction = `# Reference

Every block, attribute, verb and fact. [Policy](policy.md) and the page of each protocol say what they are for, and
give the defaults that depend on other attributes.

This page is generated from the code by ~go generate ./internal/config~.

## Blocks

A secret source is ~env(...)~, ~file(...)~, ~command(...)~ or ~vault(...)~; see [Credentials](credentials.md).
`

func TestReference(t *testing.T) {
	const path = "../../docs/reference.md"
	want := reference()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || strings.ReplaceAll(string(got), "\r\n", "\n") != want {
		t.Errorf("docs/reference.md is stale; run go generate ./internal/config (%v)", err)
	}
}

type page struct{ strings.Builder }

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		p.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
	}
	p.WriteString("|\n")
}

func (p *page) table(titles ...string) {
	p.WriteString("\n")
	p.row(titles...)
	p.WriteString(strings.Repeat("|---", len(titles)) + "|\n")
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func sentence(doc string) string {
	return strings.ToUpper(doc[:1]) + strings.TrimSuffix(doc[1:], ".") + "."
}

func reference() string {
	var p page
	p.WriteString(strings.ReplaceAll(referenceIntroduction, "~", "`"))
	var vocabularies []*policy.Vocabulary
	for _, block := range slices.Insert(config.Schema(), 1, config.WireGuardSpec()) {
		p.block(block)
		vocabularies = append(vocabularies, block.Speaks...)
	}
	for _, protocols := range []web.Protocols{{GraphQL: web.Mount{}, MCP: web.Mount{}, Git: true}, {Passthrough: true}} {
		vocabularies = append(vocabularies, protocols.Vocabularies()...)
	}
	p.WriteString("\n## Verbs and facts\n\n### Every endpoint\n")
	p.facts(policy.CommonFacts)
	for i, vocabulary := range vocabularies {
		if slices.Index(vocabularies, vocabulary) < i {
			continue
		}
		fmt.Fprintf(&p, "\n### %s\n", vocabulary.Name)
		p.table("Verb", "Group", "Meaning")
		for _, verb := range vocabulary.Verbs {
			p.row(code(string(verb.Verb)), code(map[policy.Class]string{policy.Read: "@read", policy.Write: "@write"}[verb.Class]), sentence(verb.Doc))
		}
		p.facts(vocabulary.Facts)
	}
	return p.String()
}

func (p *page) block(block *config.BlockSpec) {
	fmt.Fprintf(p, "\n### %s\n", code(block.Heading()))
	p.table("Attribute", "Value", "If left out")
	for _, attribute := range block.Attributes {
		absent := code(attribute.Default)
		if attribute.Example != "" {
			absent = "an error; write " + code(attribute.Example)
		}
		p.row(code(attribute.Name), attribute.Value(), absent)
	}
}

func (p *page) facts(facts []policy.FactSpec) {
	p.table("Fact", "Type", "Meaning")
	for _, fact := range facts {
		p.row(code(fact.Name), strings.Replace(fact.Type.String(), "null", "any", 1), sentence(fact.Doc))
	}
}
