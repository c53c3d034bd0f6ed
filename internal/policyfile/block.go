package policyfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

// A Setting is an attribute as a person types it: a string without quotes, a
// list with commas, a reference by its name alone.
type Setting struct{ Name, Value string }

// NewBlock returns the text of the block that words describe, as in
// endpoint http api hosts=api.example.com. No error repeats a value, which might be a secret.
func NewBlock(words []string) (string, error) {
	spec, err := findSpec(words[0], append(slices.Clone(words), "")[1])
	if err != nil {
		return "", err
	}
	if words = words[1:]; spec.Kind != "" {
		words = words[1:]
	}
	if len(words) == 0 || strings.Contains(words[0], "=") {
		return "", fmt.Errorf("give the %s a name, before its attributes", spec.Type)
	}
	var settings []Setting
	for _, word := range words[1:] {
		name, value, ok := strings.Cut(word, "=")
		if !ok {
			return "", errors.New("after the name, write each attribute as NAME=VALUE")
		}
		settings = append(settings, Setting{name, value})
	}
	return render(spec, words[0], settings)
}

// choices lists the types of block that have names, and the kinds of one of them.
func choices(typ string) (types, kinds []string) {
	for _, spec := range config.Schema() {
		if spec.Named {
			types = append(types, spec.Type)
		}
		if spec.Type == typ && spec.Kind != "" {
			kinds = append(kinds, spec.Kind)
		}
	}
	return slices.Compact(types), kinds
}

// findSpec ignores kind for a type that has none.
func findSpec(typ, kind string) (*config.BlockSpec, error) {
	for _, spec := range config.Schema() {
		if spec.Named && spec.Type == typ && (spec.Kind == "" || spec.Kind == kind) {
			return spec, nil
		}
	}
	types, kinds := choices(typ)
	if kinds != nil {
		return nil, fmt.Errorf("after %s comes its kind; %s", typ, policy.Suggest(kind, kinds))
	}
	return nil, fmt.Errorf("no block of type %q can be added; %s", typ, policy.Suggest(typ, types))
}

func render(spec *config.BlockSpec, name string, settings []Setting) (string, error) {
	labels := []string{name}
	if spec.Kind != "" {
		labels = []string{spec.Kind, name}
	}
	file := hclwrite.NewFile()
	body := file.Body().AppendNewBlock(spec.Type, labels).Body()
	for _, setting := range settings {
		attribute := spec.Attribute(setting.Name)
		if attribute == nil {
			var names []string
			for _, known := range spec.Attributes {
				names = append(names, known.Name)
			}
			return "", fmt.Errorf("%s has no attribute %q; %s", spec.Type, setting.Name, policy.Suggest(setting.Name, names))
		}
		if body.GetAttribute(setting.Name) != nil {
			return "", fmt.Errorf("%s is given twice; write a list with commas, as in verbs=get,head", setting.Name)
		}
		tokens, err := tokensFor(attribute, setting.Value)
		if err != nil {
			return "", err
		}
		body.SetAttributeRaw(setting.Name, tokens)
	}
	if len(settings) == 0 {
		return strings.TrimSuffix(string(file.Bytes()), "\n}\n") + "}\n", nil
	}
	return string(hclwrite.Format(file.Bytes())), nil
}

func tokensFor(attribute *config.AttributeSpec, value string) (hclwrite.Tokens, error) {
	switch attribute.Form {
	case config.FormString, config.FormPath, config.FormDuration:
		return hclwrite.TokensForValue(cty.StringVal(value)), nil
	case config.FormReference:
		return expression(attribute, attribute.Of+"."+strings.TrimPrefix(value, attribute.Of+"."))
	case config.FormStrings, config.FormReferences:
		if strings.HasPrefix(value, "[") {
			break
		}
		element := *attribute
		element.Form = map[config.Form]config.Form{config.FormStrings: config.FormString, config.FormReferences: config.FormReference}[attribute.Form]
		var items []hclwrite.Tokens
		for item := range strings.SplitSeq(value, ",") {
			tokens, err := tokensFor(&element, strings.TrimSpace(item))
			if err != nil {
				return nil, err
			}
			items = append(items, tokens)
		}
		return hclwrite.TokensForTuple(items), nil
	}
	return expression(attribute, value)
}

// expression takes text as HCL, once it is sure that the text is one value and no more.
func expression(attribute *config.AttributeSpec, text string) (hclwrite.Tokens, error) {
	const lead = "value = "
	source, body, err := config.Syntax(config.File{Text: lead + strings.TrimSpace(text) + "\n"})
	whole := err == nil && len(body.Attributes) == 1 && len(body.Blocks) == 0
	if whole && attribute.Form == config.FormSecret {
		_, whole = body.Attributes["value"].Expr.(*hclsyntax.FunctionCallExpr)
	}
	switch {
	case whole:
		return hclwrite.Tokens{{Type: hclsyntax.TokenIdent, Bytes: []byte(strings.TrimSpace(source[len(lead):]))}}, nil
	case attribute.Form == config.FormSecret:
		return nil, fmt.Errorf(`the configuration never holds a secret; give %s as env("NAME") or file("PATH")`, attribute.Name)
	}
	return nil, fmt.Errorf("%s is not one well-formed %s", attribute.Name, attribute.Value())
}
