package policy

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"
)

// A Scope names a set of effects. A nil list means all.
type Scope struct {
	Endpoints []Located
	Verbs     []Located
	Targets   []Located
	Except    []Located
}

// A selector is the part of a scope that applies to one verb on one endpoint.
type selector struct {
	endpoint string
	verb     *VerbSpec
	targets  []pattern
	except   []pattern
}

func (s *selector) touches(t *Target) bool {
	return anyPattern(s.targets, (*pattern).touches, t) && !anyPattern(s.except, (*pattern).exempts, t)
}

func (s *selector) covers(t *Target) bool {
	return anyPattern(s.targets, (*pattern).covers, t) && !anyPattern(s.except, (*pattern).touches, t)
}

// cancelsOut reports whether the exceptions plainly leave nothing.
func (s *selector) cancelsOut() bool {
	return !slices.ContainsFunc(s.targets, func(p pattern) bool { return !anyPattern(s.except, (*pattern).exempts, p.bounds()) })
}

func anyPattern(patterns []pattern, test func(*pattern, *Target) bool, t *Target) bool {
	for i := range patterns {
		if test(&patterns[i], t) {
			return true
		}
	}
	return false
}

// A scopedVerb is a verb that a scope includes on one endpoint.
type scopedVerb struct {
	endpoint string
	spec     *VerbSpec
	named    *Located // nil when a group or the default brought it in
}

// compileScope refuses a scope with any part that could never match.
// In a deny, @write is everything outside @read.
func compileScope(scope Scope, endpoints []Endpoint, deny bool) ([]selector, hcl.Diagnostics) {
	verbs, diags := expandVerbs(scope, endpoints, deny)
	if diags.HasErrors() {
		return nil, diags
	}
	for _, target := range slices.Concat(scope.Targets, scope.Except) {
		diags = append(diags, checkTarget(target, verbs)...)
	}
	if diags.HasErrors() {
		return nil, diags
	}
	var selectors []selector
	bySyntax := map[*Syntax]selector{}
	for _, verb := range verbs {
		syntax := verb.spec.Syntax
		s, compiled := bySyntax[syntax]
		if !compiled {
			s = selector{targets: []pattern{everything}}
			s.except, _ = compilePatterns(scope.Except, syntax)
			if scope.Targets != nil {
				s.targets, _ = compilePatterns(scope.Targets, syntax)
			}
			bySyntax[syntax] = s
		}
		s.endpoint, s.verb = verb.endpoint, verb.spec
		if len(s.targets) > 0 {
			selectors = append(selectors, s)
		} else if verb.named != nil {
			_, err := compilePatterns(scope.Targets, syntax)
			diags = append(diags, ErrorAt(verb.named.At, "no target suits the verb %s on endpoint %q: %v", verb.spec.Verb, verb.endpoint, err))
		}
	}
	for _, name := range scope.Endpoints {
		used := slices.ContainsFunc(verbs, func(v scopedVerb) bool {
			syntax := v.spec.Syntax
			return v.endpoint == name.Text && (v.named != nil || scope.Targets == nil || (!syntax.Bare && len(bySyntax[syntax].targets) > 0))
		})
		if !used {
			diags = append(diags, ErrorAt(name.At, "none of these verbs and targets can match on endpoint %q; give it a rule of its own", name.Text))
		}
	}
	if len(scope.Except) > 0 && !diags.HasErrors() && !slices.ContainsFunc(selectors, func(s selector) bool { return !s.cancelsOut() }) {
		diags = append(diags, ErrorAt(scope.Except[0].At, "except takes away every target, so the rule can never match; list in it only the part to leave out"))
	}
	return selectors, diags
}

func expandVerbs(scope Scope, endpoints []Endpoint, deny bool) ([]scopedVerb, hcl.Diagnostics) {
	var verbs []scopedVerb
	known := []string{"@read", "@write"}
	for _, endpoint := range endpoints {
		for _, vocabulary := range endpoint.Vocabularies {
			for i := range vocabulary.Verbs {
				spec := &vocabulary.Verbs[i]
				known = append(known, string(spec.Verb))
				named := findWord(scope.Verbs, string(spec.Verb))
				if named != nil || scope.Verbs == nil || findWord(scope.Verbs, spec.Class.group(deny)) != nil {
					verbs = append(verbs, scopedVerb{endpoint.Name, spec, named})
				}
			}
		}
	}
	var diags hcl.Diagnostics
	for _, verb := range scope.Verbs {
		if word := strings.ToLower(verb.Text); !slices.Contains(known, word) {
			diags = append(diags, ErrorAt(verb.At, "unknown verb %q; %s", verb.Text, Suggest(word, known)))
		}
	}
	return verbs, diags
}

func (c Class) group(deny bool) string {
	switch {
	case c == Read:
		return "@read"
	case c == Write || deny:
		return "@write"
	default:
		return ""
	}
}

func findWord(words []Located, word string) *Located {
	for i := range words {
		if word != "" && strings.EqualFold(words[i].Text, word) {
			return &words[i]
		}
	}
	return nil
}

// checkTarget requires some verb in scope to read the target as its author meant.
func checkTarget(target Located, verbs []scopedVerb) hcl.Diagnostics {
	if target.Text != strings.TrimSpace(target.Text) {
		return hcl.Diagnostics{ErrorAt(target.At, "target %q begins or ends with a space; write %q", target.Text, strings.TrimSpace(target.Text))}
	}
	if strings.ContainsFunc(target.Text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return hcl.Diagnostics{ErrorAt(target.At, "target %q has a character that cannot be seen; remove it, or write * in its place", target.Text)}
	}
	var problems []string
	for _, verb := range verbs {
		if verb.spec.Syntax.Bare && verb.named == nil {
			continue
		}
		_, err := compilePattern(target.Text, verb.spec.Syntax)
		if err == nil {
			return nil
		}
		if !slices.Contains(problems, err.Error()) {
			problems = append(problems, err.Error())
		}
	}
	if problems == nil {
		problems = []string{"name in verbs the verb that it is for"}
	}
	return hcl.Diagnostics{ErrorAt(target.At, "target %q can never match: %s", target.Text, strings.Join(problems, "; or "))}
}

// compilePatterns returns those of the texts that are valid in the syntax, and
// why the last of the others is not.
func compilePatterns(texts []Located, syntax *Syntax) (patterns []pattern, invalid error) {
	for _, text := range texts {
		p, err := compilePattern(text.Text, syntax)
		if err != nil {
			invalid = fmt.Errorf("%q: %w", text.Text, err)
			continue
		}
		patterns = append(patterns, p)
	}
	return patterns, invalid
}
