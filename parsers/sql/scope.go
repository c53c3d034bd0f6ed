package sql

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
	"weak"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
)

const (
	maxNameBytes  = 63
	maxCandidates = 16 // search paths or roles, past which any schema may be meant
	maxPathLength = 1024
)

// A Scope is what a session's names may mean. It is immutable.
type Scope struct {
	settings Settings
	settled  bool

	now    paths // the search paths that may be in force
	ever   paths // those that a rollback may bring back
	latent paths // those that an open cursor may yet put in force

	users        []string // who current_user may be
	anyUser      bool
	usageChanged bool // so any schema may be skipped by a search

	overlay *catalog.Overlay
	dropped bool // any object in the catalog may be gone, along with another
	epoch   int  // see catalog.Naming
}

// paths are candidates for the search path.
type paths struct {
	lists   [][]string
	unknown bool
}

func (p paths) or(other paths) paths {
	p.unknown = p.unknown || other.unknown
	for _, list := range other.lists {
		if !slices.ContainsFunc(p.lists, func(have []string) bool { return slices.Equal(have, list) }) {
			p.lists = append(slices.Clip(p.lists), list)
		}
	}
	if p.unknown || len(p.lists) > maxCandidates {
		return paths{unknown: true}
	}
	return p
}

func onePath(schemas []string) paths {
	if len(schemas) > maxPathLength {
		return paths{unknown: true}
	}
	return paths{lists: [][]string{schemas}}
}

func parsePath(raw string) paths {
	schemas, ok := splitNames(raw, ',')
	if !ok {
		return paths{unknown: true}
	}
	return onePath(schemas)
}

// scopes lets sessions with equal settings share a scope, and so their plans.
var scopes sync.Map // Settings to weak.Pointer[Scope]

// NewScope returns the scope of a session between transactions.
func NewScope(settings Settings) *Scope {
	if known, ok := scopes.Load(settings); ok {
		if scope := known.(weak.Pointer[Scope]).Value(); scope != nil {
			return scope
		}
	}
	path := parsePath(settings.SearchPath)
	scope := &Scope{settings: settings, settled: true, now: path, ever: path, users: []string{settings.User}}
	pointer := weak.Make(scope)
	scopes.Store(settings, pointer)
	runtime.AddCleanup(scope, func(key Settings) { scopes.CompareAndDelete(key, pointer) }, settings)
	return scope
}

// Settled reports whether the scope is as [NewScope] made it.
func (s *Scope) Settled() bool { return s.settled }

// AfterError returns the scope in which any change since [NewScope] may have
// been rolled back.
func (s *Scope) AfterError() *Scope {
	if s.settled {
		return s
	}
	after := *s
	after.now = s.ever
	after.epoch++
	return &after
}

// splitNames reads a list of names as the server reads search_path and regclass.
func splitNames(text string, separator byte) (names []string, ok bool) {
	const blanks = " \t\n\r\f"
	if strings.Contains(text, "\v") { // blank only from version 16 on
		return nil, false
	}
	if text = strings.TrimLeft(text, blanks); text == "" {
		return nil, true
	}
	for {
		var name string
		if strings.HasPrefix(text, `"`) {
			name, text, ok = cutQuoted(text)
		} else {
			end := strings.IndexAny(text, blanks+string(separator))
			if end < 0 {
				end = len(text)
			}
			name, text, ok = lowerASCII(text[:end]), text[end:], end > 0
		}
		names = append(names, truncateName(name))
		if text = strings.TrimLeft(text, blanks); !ok || text == "" || text[0] != separator {
			return names, ok && text == ""
		}
		text = strings.TrimLeft(text[1:], blanks)
	}
}

func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}

func truncateName(name string) string {
	if len(name) <= maxNameBytes {
		return name
	}
	end := maxNameBytes
	for end > 0 && !utf8.RuneStart(name[end]) {
		end--
	}
	return name[:end]
}
