package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/gocty"

	"github.com/wirelatch/wirelatch/policy"
)

// A block is read one attribute at a time. A bad value is reported to the
// loader and read as if absent; whatever is never read is reported as unknown.
type block struct {
	*hclsyntax.Block
	*loader
	file File
	read []string
}

func (b *block) name() string {
	if len(b.Labels) == 0 {
		return ""
	}
	return b.Labels[len(b.Labels)-1]
}

func (b *block) String() string {
	if len(b.Labels) == 0 {
		return b.Type
	}
	return fmt.Sprintf("%s %q", b.Type, b.name())
}

func (b *block) requireIdentifier() {
	if !identifier().MatchString(b.name()) {
		b.fail(b.TypeRange, "%s needs a name of up to 63 letters, digits, _ and -, starting with a letter", b)
	}
}

// expression returns nil when the attribute is absent.
func (b *block) expression(name string) hcl.Expression {
	b.spec(name)
	b.read = append(b.read, name)
	if attribute := b.Body.Attributes[name]; attribute != nil {
		return attribute.Expr
	}
	return nil
}

func (b *block) has(name string) bool { return b.Body.Attributes[name] != nil }

// at is where the attribute is, or else the block.
func (b *block) at(name string) hcl.Range {
	if b.has(name) {
		return b.Body.Attributes[name].SrcRange
	}
	return b.TypeRange
}

// require reports a missing attribute, with an example of its value.
func (b *block) require(name, example string) {
	if spec := b.spec(name); spec != nil {
		spec.Example = example
	}
	if !b.has(name) {
		b.fail(b.TypeRange, "%s needs %s = %s", b, name, example)
	}
}

func (b *block) skipRest() { b.Body = &hclsyntax.Body{} }

func (b *block) rejectUnread() {
	for name, attribute := range b.Body.Attributes {
		if !slices.Contains(b.read, name) {
			b.fail(attribute.NameRange, "%s has no attribute %q; %s", b, name, policy.Suggest(strings.ToLower(name), b.read))
		}
	}
	for _, inner := range b.Body.Blocks {
		b.fail(inner.TypeRange, "%s cannot contain a %s block; check for a missing = or }", b, inner.Type)
	}
}

func (b *block) sourceText(expr hcl.Expression) string {
	return b.file.Text[expr.Range().Start.Byte:expr.Range().End.Byte]
}

// definition is the block's meaning as text, without layout or comments.
func (b *block) definition() string {
	lines := []string{filepath.Dir(b.file.Path), b.Type, strings.Join(b.Labels, " ")}
	for _, name := range slices.Sorted(maps.Keys(b.Body.Attributes)) {
		lines = append(lines, name+"="+b.sourceText(b.Body.Attributes[name].Expr))
	}
	return strings.Join(lines, "\n")
}

// constant reads a literal of Go type T, or reports what was expected.
func constant[T string | bool | int64](b *block, expr hcl.Expression, typ cty.Type, expected string) (result T, ok bool) {
	if expr == nil {
		return result, false
	}
	// Nothing is evaluated: a few nested loops could take all the memory there is.
	if text, ok := expr.(*hclsyntax.TemplateExpr); ok && text.IsStringLiteral() {
		expr = text.Parts[0]
	}
	literal, ok := expr.(*hclsyntax.LiteralValueExpr)
	if !ok || literal.Val.Type() != typ || gocty.FromCtyValue(literal.Val, &result) != nil {
		b.fail(expr.Range(), "expected %s", expected)
		return result, false
	}
	return result, true
}

func (b *block) textOf(expr hcl.Expression) (string, bool) {
	text, ok := constant[string](b, expr, cty.String, "a string in double quotes, without ${...}")
	if ok && text == "" {
		b.fail(expr.Range(), "this string is empty; fill it in or remove it")
	}
	return text, text != ""
}

func (b *block) text(name, fallback string) string {
	describe(b, name, FormString, "", fallback)
	if text, ok := b.textOf(b.expression(name)); ok {
		return text
	}
	return fallback
}

func (b *block) oneOf(name, fallback string, choices ...string) string {
	describe(b, name, FormString, strings.Join(choices, ", "), "")
	text := strings.ToLower(b.text(name, fallback))
	if !slices.Contains(choices, text) {
		b.fail(b.at(name), "%s cannot be %q; %s", name, text, policy.Suggest(text, choices))
	}
	return text
}

func (b *block) flag(name string) bool {
	describe(b, name, FormBool, "", false)
	value, _ := constant[bool](b, b.expression(name), cty.Bool, "true or false, without quotes")
	return value
}

func (b *block) count(name string, fallback int64) int64 {
	describe(b, name, FormNumber, "", fallback)
	const expected = "a whole number above zero"
	value, ok := constant[int64](b, b.expression(name), cty.Number, expected)
	if ok && value <= 0 {
		b.fail(b.at(name), "expected %s", expected)
	}
	if value <= 0 {
		return fallback
	}
	return value
}

// duration accepts "0", for callers that read it as no limit.
func (b *block) duration(name string, fallback time.Duration) time.Duration {
	describe(b, name, FormDuration, "", fallback)
	const expected = `a duration such as "30s", "10m" or "2h"`
	text, ok := constant[string](b, b.expression(name), cty.String, expected)
	if !ok {
		return fallback
	}
	value, err := time.ParseDuration(text)
	if err != nil || (value != 0 && value < time.Millisecond) {
		b.fail(b.at(name), "expected %s", expected)
		return fallback
	}
	return value
}

// path returns an absolute path, or "" if there is none.
func (b *block) path(name, fallback string) string {
	describe(b, name, FormPath, "", fallback)
	return b.absolute(b.text(name, fallback), b.at(name))
}

func (b *block) absolute(path string, at hcl.Range) string {
	var err error
	isFile := path != "" && path != "."
	switch rest, inHome := strings.CutPrefix(path+"/", "~/"); {
	case path == "" || filepath.IsAbs(path):
	case inHome:
		path, err = os.UserHomeDir()
		path = filepath.Join(path, rest)
	default:
		path, err = filepath.Abs(filepath.Join(filepath.Dir(b.file.Path), path))
	}
	if err != nil {
		b.fail(at, "%v", err)
	}
	if isFile {
		b.config.named = append(b.config.named, path)
	}
	return path
}

// list returns nil when the attribute is absent. An empty list is an error,
// since it could be taken to mean either all or none.
func (b *block) list(name string) []hcl.Expression {
	expr := b.expression(name)
	if expr == nil {
		return nil
	}
	items, problems := hcl.ExprList(expr)
	switch {
	case problems.HasErrors():
		b.fail(expr.Range(), "%s must be a list; write %s = [...]", name, name)
	case len(items) == 0:
		b.fail(expr.Range(), "%s is an empty list; fill it in, or remove the attribute", name)
	}
	return items
}

func (b *block) texts(name string) (texts []policy.Located) {
	describe(b, name, FormStrings, "", "")
	for _, item := range b.list(name) {
		if text, ok := b.textOf(item); ok {
			texts = append(texts, policy.Located{Text: text, At: item.Range()})
		}
	}
	return texts
}

func (b *block) strings(name string) (values []string) {
	for _, text := range b.texts(name) {
		values = append(values, text.Text)
	}
	return values
}

// referenceOf reads TYPE.NAME, which must name a declared block.
func (b *block) referenceOf(expr hcl.Expression, typ string) (string, bool) {
	if expr == nil {
		return "", false
	}
	path, _ := hcl.AbsTraversalForExpr(expr)
	if len(path) == 2 && path.RootName() == typ {
		if attribute, ok := path[1].(hcl.TraverseAttr); ok {
			names := b.declared[typ]
			if typ == "profile" {
				names = b.profileNames
			}
			_, declared := names[attribute.Name]
			if !declared && len(b.problems) <= maxProblems {
				known := slices.Collect(maps.Keys(names))
				b.fail(expr.Range(), "no %s is named %q; %s", typ, attribute.Name, policy.Suggest(attribute.Name, known))
			}
			return attribute.Name, declared
		}
	}
	b.fail(expr.Range(), "write %s.NAME, without quotes", typ)
	return "", false
}

// reference returns "" when the attribute is absent.
func (b *block) reference(name, typ string) string {
	describe(b, name, FormReference, typ, "")
	referred, _ := b.referenceOf(b.expression(name), typ)
	return referred
}

func (b *block) references(name, typ string) (names []policy.Located) {
	describe(b, name, FormReferences, typ, "")
	for _, item := range b.list(name) {
		if text, ok := b.referenceOf(item, typ); ok {
			names = append(names, policy.Located{Text: text, At: item.Range()})
		}
	}
	return names
}
