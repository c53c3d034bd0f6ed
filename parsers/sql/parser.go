package sql

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

const (
	generationBytes = 8 << 20 // the cache holds two generations
	maxCachedText   = 128 << 10
	maxCachedScript = generationBytes / 4
	scriptBytes     = 256 // a Script and its map entry
)

// A Parser reads one agent's SQL, and remembers what it read lately in a
// bounded number of bytes. It is safe for concurrent use.
type Parser struct {
	mu       sync.RWMutex
	new, old map[string]*Script // by shape, or by text where constants matter
	newBytes int
}

// NewParser returns a parser with an empty cache.
func NewParser() *Parser { return &Parser{new: map[string]*Script{}} }

// Parse reads the statements of one message. Its error is an [*Error]. The
// script may be shared with texts that differ in constants that do not matter.
func (p *Parser) Parse(text string) (*Script, error) {
	if len(text) > maxCachedText {
		return parse(text)
	}
	var room [512]byte
	shape, shaped := syntax.AppendShape(room[:0], text)
	var script *Script
	var key string
	p.mu.RLock()
	if shaped {
		script = p.new[string(shape)]
	}
	if script == nil {
		script = p.new[text]
	}
	if script == nil {
		if key = text; shaped && p.old[string(shape)] != nil {
			key = string(shape)
		}
		script = p.old[key]
	}
	p.mu.RUnlock()
	// Text with a NUL, which Parse refuses, could otherwise pass for a shape.
	if script != nil && (shaped || script.text == text && text != "") {
		if key != "" {
			p.keep(strings.Clone(key), script)
		}
		return script, nil
	}

	key = strings.Clone(text) // the caller's text may be part of a large buffer
	script, err := parse(key)
	if err != nil || script.size > maxCachedScript {
		return script, err
	}
	if shaped && !script.readsConstants {
		key, script.text = string(shape), ""
		for _, statement := range script.statements {
			statement.tree.EraseConstants()
		}
	}
	script.parser = p
	p.keep(key, script)
	return script, nil
}

func (p *Parser) keep(key string, script *Script) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spend(len(key) + script.size + int(script.planBytes.Load()))
	p.new[key] = script
}

// charge counts memory that a cached script has gained.
func (p *Parser) charge(bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spend(bytes)
}

func (p *Parser) spend(bytes int) {
	if p.newBytes += bytes; p.newBytes > generationBytes {
		p.old, p.new, p.newBytes = p.new, map[string]*Script{}, bytes
	}
}

// A Script is the parsed statements of one message. It is safe for concurrent use.
type Script struct {
	statements []statement
	text       string // empty if the script stands for many texts
	size       int

	readsConstants bool
	holdsSecrets   bool
	holdsKeys      bool
	deferred       bool

	parser    *Parser // whose cache has it, if any
	memos     [4]atomic.Pointer[memo]
	nextMemo  atomic.Uint32
	planBytes atomic.Int64
}

type statement struct {
	tree        *syntax.Node
	start, stop int // in the text
}

func parse(text string) (*Script, error) {
	tree, err := syntax.Parse(text)
	if err != nil {
		return nil, err
	}
	script := &Script{text: text, size: tree.Size + scriptBytes}
	for i := range tree.Statements {
		raw := &tree.Statements[i]
		s := statement{tree: raw.Get("stmt"), start: atoi(raw.Str("stmt_location")), stop: len(text)}
		if length := atoi(raw.Str("stmt_len")); length > 0 {
			s.stop = s.start + length
		}
		script.add(s)
	}
	return script, nil
}

// add notes what can be told of a statement without a catalog.
func (s *Script) add(stmt statement) {
	s.statements = append(s.statements, stmt)
	switch kind := stmt.tree.Kind(); {
	case isQuery(kind), kind == "VariableShowStmt", kind == "FetchStmt", kind == "ClosePortalStmt":
	case kind == "ExecuteStmt":
		s.deferred = true
	case kind == "TransactionStmt":
		s.readsConstants = s.readsConstants || stmt.tree.Get("options") != nil
		s.deferred = s.deferred || mayRollBack(stmt.tree)
	default:
		s.readsConstants, s.deferred = true, true
		s.holdsSecrets = s.holdsSecrets || mayHoldSecret(kind)
		s.holdsKeys = s.holdsKeys || kind == "VariableSetStmt" && secretName.MatchString(stmt.tree.Str("name"))
	}
	for n := range stmt.tree.All {
		switch n.Kind() {
		case "FuncCall":
			name := n.Get("funcname").Item(-1).Text()
			s.readsConstants = s.readsConstants || readsArguments(name)
			s.deferred = s.deferred || changesScope(name)
			s.holdsSecrets = s.holdsSecrets || strings.HasPrefix(name, "dblink")
			s.holdsKeys = s.holdsKeys || takesKey(name) || builtinConduct[name] == setsSetting
		case "UpdateStmt":
			if n.Get("relation").Str("relname") == "pg_settings" {
				s.readsConstants, s.deferred = true, true
			}
		case "SelectStmt":
			s.deferred = s.deferred || n.Get("intoClause") != nil
		}
	}
}

func isQuery(kind string) bool {
	switch kind {
	case "SelectStmt", "InsertStmt", "UpdateStmt", "DeleteStmt", "MergeStmt":
		return true
	}
	return false
}

// Deferred reports whether the script must be resolved at Execute: the server
// looks its names up only then, or it can change the [Scope].
func (s *Script) Deferred() bool { return s.deferred }

// Size is about how many bytes the script keeps alive.
func (s *Script) Size() int { return s.size + len(s.text) }
