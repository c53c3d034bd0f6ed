package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/wirelatch/wirelatch/internal/lazy"
	"github.com/wirelatch/wirelatch/policy"
)

// A blockType says how to read one type of top-level block.
type blockType struct {
	name   string
	labels []string
	decode func(*block)
}

// blockTypes are decoded in this order, so each may refer to those before it.
var blockTypes = []blockType{
	{"gateway", nil, decodeSettings},
	{"backend", []string{"NAME"}, decodeBackend},
	{"agent", []string{"NAME"}, decodeAgent},
	{"credential", []string{"KIND", "NAME"}, decodeCredential},
	{"person", []string{"NAME"}, decodePerson},
	{"approver", []string{"KIND", "NAME"}, decodeApprover},
	{"endpoint", []string{"KIND", "NAME"}, decodeEndpoint},
	{"oidc", nil, decodeOIDC},
	{"allow", []string{"NAME"}, ruleDecoder(policy.Allow)},
	{"hold", []string{"NAME"}, ruleDecoder(policy.Hold)},
	{"deny", []string{"NAME"}, ruleDecoder(policy.Deny)},
	{"profile", []string{"NAME"}, decodeProfile},
	{"mask", []string{"NAME"}, decodeMask},
	{"test", []string{"NAME"}, decodeTest},
}

// maxProblems is when loading gives up, since each suggestion takes a search.
const maxProblems = 100

// A loader gathers a Config and every problem with it.
type loader struct {
	config   *Config
	declared map[string]map[string]hcl.Range // by block type, then name
	problems hcl.Diagnostics

	profileNames map[string]hcl.Range // the built-in ones too
	probed       *BlockSpec           // set by [Schema] alone
}

func (l *loader) fail(at hcl.Range, format string, args ...any) {
	l.problems = append(l.problems, policy.ErrorAt(at, format, args...))
}

// Parse checks files as one configuration. Its error is of type [Problems].
func Parse(files []File) (*Config, error) { return newLoader().load(files) }

func newLoader() *loader {
	return &loader{
		config: &Config{
			Agents:      map[string]*Agent{},
			Credentials: map[string]*Credential{},
			Endpoints:   map[string]*Endpoint{},
			Approvers:   map[string]*Approver{},
			People:      map[string]*Person{},
			Profiles:    builtinProfiles(),
			routes:      map[Host]*Endpoint{},
		},
		declared: map[string]map[string]hcl.Range{},
	}
}

func (l *loader) load(files []File) (*Config, error) {
	blocks := map[string][]*block{}
	for _, file := range files {
		l.config.own(file)
		for _, b := range l.parseFile(file) {
			blocks[b.Type] = append(blocks[b.Type], b)
		}
	}
	l.nameProfiles(blocks["profile"])
	toolsLast(blocks["endpoint"])
	if len(blocks["gateway"]) == 0 && len(files) > 0 {
		blocks["gateway"] = []*block{l.emptyBlock("gateway", files)}
	}
	if l.problems.HasErrors() {
		return nil, Problems(l.problems)
	}
	for _, typ := range blockTypes {
		for _, b := range blocks[typ.name] {
			if len(l.problems) > maxProblems {
				return nil, Problems(l.problems)
			}
			if l.declare(b, typ) {
				typ.decode(b)
				b.rejectUnread()
			}
		}
	}
	l.compileRules()
	if l.problems.HasErrors() {
		return nil, Problems(l.problems)
	}
	l.config.gatherColumns()
	return l.config, nil
}

func (l *loader) parseFile(file File) []*block {
	file.Text = tidy(file.Text)
	body, problem := parseText(file)
	if problem != nil {
		l.problems = append(l.problems, problem)
		return nil
	}
	for _, attribute := range body.Attributes {
		l.fail(attribute.NameRange, "%s must be inside a block", attribute.Name)
	}
	var names []string
	for _, typ := range blockTypes {
		names = append(names, typ.name)
	}
	var blocks []*block
	for _, b := range body.Blocks {
		if !slices.Contains(names, b.Type) {
			l.fail(b.TypeRange, "unknown block %q; %s", b.Type, policy.Suggest(strings.ToLower(b.Type), names))
		}
		blocks = append(blocks, &block{Block: b, loader: l, file: file})
	}
	return blocks
}

// emptyBlock stands for a block that was left out, in the topmost file.
func (l *loader) emptyBlock(typ string, files []File) *block {
	file := slices.MinFunc(files, func(a, b File) int { return strings.Count(a.Path, "/") - strings.Count(b.Path, "/") })
	at := hcl.Range{Filename: file.Path, Start: hcl.InitialPos}
	return &block{Block: &hclsyntax.Block{Type: typ, TypeRange: at, Body: &hclsyntax.Body{}}, loader: l, file: file}
}

// identifier is a name that can be referred to, and put in a URL or a variable's name.
var identifier = lazy.Regexp(`^[A-Za-z][A-Za-z0-9_-]{0,62}$`)

// declare checks a block's heading and reports whether to read its body.
func (l *loader) declare(b *block, typ blockType) bool {
	if len(b.Labels) != len(typ.labels) {
		heading := b.Type
		for _, label := range typ.labels {
			heading += ` "` + label + `"`
		}
		l.fail(b.TypeRange, "write %s { ... }", heading)
		return false
	}
	name := b.name()
	if first, taken := l.declared[b.Type][name]; taken {
		l.fail(b.TypeRange, "%s is already declared at %s", b, Position(first))
		return false
	}
	if l.declared[b.Type] == nil {
		l.declared[b.Type] = map[string]hcl.Range{}
	}
	l.declared[b.Type][name] = b.TypeRange
	return true
}

// kindOf looks up the kind in a block's first label.
func kindOf[T any](b *block, kinds map[string]T) (T, bool) {
	b.requireIdentifier()
	kind, ok := kinds[b.Labels[0]]
	if !ok {
		b.fail(b.TypeRange, "this version has no %s of kind %q; %s", b.Type, b.Labels[0], policy.Suggest(b.Labels[0], slices.Collect(maps.Keys(kinds))))
		b.skipRest()
	}
	return kind, ok
}

func decodeAgent(b *block) {
	b.requireIdentifier()
	b.config.Agents[b.name()] = &Agent{Name: b.name(), Profiles: b.profiles("profiles")}
}
