package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/policy"
)

//go:generate go test . -run TestReference -update

// A BlockSpec is what one type and kind of block may hold.
type BlockSpec struct {
	Type, Kind string
	Named      bool
	Attributes []*AttributeSpec
	Speaks     []*policy.Vocabulary // of an endpoint, with no option set
}

// An AttributeSpec describes an attribute, as its decoder reads it.
type AttributeSpec struct {
	Name    string
	Form    Form
	Of      string // the type of block that a reference is to, or a string's choices
	Default string // as HCL, if there is a fixed one
	Example string // set if the attribute is required
}

// A Form is how an attribute's value is written.
type Form string

// The forms of attributes.
const (
	FormString     Form = "string"
	FormPath       Form = "path"
	FormDuration   Form = "duration"
	FormBool       Form = "bool"
	FormNumber     Form = "number"
	FormStrings    Form = "list of strings"
	FormReference  Form = "reference"
	FormReferences Form = "list of references"
	FormSecret     Form = "secret source"
	FormExpression Form = "expression"
)

// Heading is the block's first line, without its brace.
func (s *BlockSpec) Heading() string {
	heading := s.Type
	if s.Kind != "" {
		heading += fmt.Sprintf(" %q", s.Kind)
	}
	if s.Named {
		heading += ` "NAME"`
	}
	return heading
}

// Attribute returns nil for a name that the block lacks.
func (s *BlockSpec) Attribute(name string) *AttributeSpec {
	for _, attribute := range s.Attributes {
		if attribute.Name == name {
			return attribute
		}
	}
	return nil
}

// Schema lists every block. It watches each decoder read an empty one, so that
// it cannot differ from what loads.
func Schema() (specs []*BlockSpec) {
	kinds := map[string][]string{
		"credential": slices.Sorted(maps.Keys(credentialKinds)),
		"approver":   slices.Sorted(maps.Keys(approverKinds)),
		"endpoint":   slices.Sorted(maps.Keys(endpointKinds)),
	}
	for _, typ := range blockTypes {
		if len(typ.labels) < 2 {
			kinds[typ.name] = []string{""}
		}
		for _, kind := range kinds[typ.name] {
			specs = append(specs, specOf(BlockSpec{Type: typ.name, Kind: kind, Named: len(typ.labels) > 0}))
		}
	}
	return specs
}

// probe loads a block with that heading and body, and returns what was read.
func probe(heading BlockSpec, body string) *BlockSpec {
	l := newLoader()
	l.probed = &heading
	_, _ = l.load([]File{{Text: heading.Heading() + " { " + body + " }"}}) // it lacks what is required
	if endpoint := l.config.Endpoints["NAME"]; endpoint != nil {
		heading.Speaks = endpoint.Vocabularies
	}
	return &heading
}

func specOf(heading BlockSpec) *BlockSpec {
	spec := probe(heading, "")
	for _, attribute := range spec.Attributes {
		if attribute.Form != FormString || attribute.Of == "" {
			continue
		}
		for choice := range strings.SplitSeq(attribute.Of, ", ") {
			for _, other := range probe(heading, fmt.Sprintf("%s = %q", attribute.Name, choice)).Attributes {
				if same := spec.Attribute(other.Name); same == nil {
					spec.Attributes = append(spec.Attributes, other) // only this choice has it
				} else if same.Default != other.Default {
					same.Default = "" // it depends on the choice
				}
			}
		}
	}
	for _, attribute := range spec.Attributes {
		if attribute.Form == "" {
			attribute.Form = FormExpression
		}
	}
	if slices.ContainsFunc(spec.Attributes, func(a *AttributeSpec) bool { return a.Form == FormSecret }) && spec.Attribute("refresh") == nil {
		spec.Attributes = append(spec.Attributes, &AttributeSpec{Name: "refresh", Form: FormDuration}) // read for some sources only
	}
	// These are checked when rules are compiled.
	if spec.Type == "allow" || spec.Type == "hold" || spec.Type == "deny" {
		spec.Attribute("endpoints").Example = "[endpoint.NAME]"
		if spec.Type != "deny" {
			spec.Attribute("verbs").Example = `["@read"]`
		} else {
			spec.Attributes = slices.DeleteFunc(spec.Attributes, func(a *AttributeSpec) bool { return a.Name == "require" })
		}
	}
	return spec
}

// spec is where [Schema] collects what it learns of an attribute. It is nil in an ordinary load.
func (b *block) spec(name string) *AttributeSpec {
	if b.probed == nil || b.probed.Type != b.Type {
		return nil
	}
	if b.probed.Attribute(name) == nil {
		b.probed.Attributes = append(b.probed.Attributes, &AttributeSpec{Name: name})
	}
	return b.probed.Attribute(name)
}

// describe keeps the first description, which is the outermost reader's.
func describe[T comparable](b *block, name string, form Form, of string, fallback T) {
	spec := b.spec(name)
	if spec == nil || spec.Form != "" {
		return
	}
	spec.Form, spec.Of = form, of
	if fallback == *new(T) {
		return
	}
	if spec.Default = fmt.Sprint(fallback); form != FormNumber {
		spec.Default = fmt.Sprintf("%q", spec.Default)
	}
}

// Value says in words what the attribute takes.
func (a *AttributeSpec) Value() string {
	switch {
	case a.Of == "":
		return string(a.Form)
	case a.Form == FormString:
		return "one of " + a.Of
	}
	return fmt.Sprintf("%s to %s", a.Form, map[Form]string{FormReference: "one " + a.Of, FormReferences: a.Of + " blocks"}[a.Form])
}
