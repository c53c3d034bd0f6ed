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
	minAbridged     = 200 // shorter lists come in few enough lengths to cache each
	maxCachedScript = generationBytes / 4
	scriptBytes     = 256 // a Script and its map entry

	// Parsing takes many times a text's size, so only maxParsing texts of more than
	// smallText bytes are parsed at a time.
	maxParsing, smallText = 2, 4 << 10
)

// A Parser reads one agent's SQL, and remembers what it read lately in a
// bounded number of bytes. It is safe for concurrent use.
type Parser struct {
	turns chan struct{}

	mu       sync.RWMutex
	new, old map[string]*Script // by shape, or by text where constants matter
	newBytes int
}

// NewParser returns a parser with an empty cache.
func NewParser() *Parser {
	return &Parser{turns: make(chan struct{}, maxParsing), new: map[string]*Script{}}
}

func (p *Parser) endTurn() { <-p.turns }

// takeTurn waits, and reports whether the text needed a turn.
func (p *Parser) takeTurn(text string) bool {
	if len(text) > smallText {
		p.turns <- struct{}{}
	}
	return len(text) > smallText
}

// Parse reads the statements of one message. Its error is an [*Error]. The
// script may be shared with texts that differ in constants that do not matter,
// and in the length of lists that only repeat themselves.
func (p *Parser) Parse(text string) (*Script, error) {
	if p.takeTurn(text) {
		defer p.endTurn()
	}
	var room [512]byte
	shape, shaped := room[:0], false
	if len(text) <= maxCachedText {
		if len(text) > len(room) {
			shape = make([]byte, 0, len(text)+len(text)/16)
		}
		if shape, shaped = syntax.AppendShape(shape, text); shaped {
			if script := recall(p, shape); script != nil {
				return script, nil
			}
		}
		// Text with a NUL, which is refused, could otherwise pass for another key.
		if script := recall(p, text); script != nil && script.text == text {
			return script, nil
		}
	}
	if len(text) >= minAbridged {
		if script := p.parseAbridged(text); script != nil {
			return script, nil
		}
	}
	if len(text) > maxCachedText {
		return parse(text)
	}

	script, err := parse(text)
	if err != nil {
		return nil, err
	}
	var key string
	if shaped && !script.readsConstants {
		key = string(shape)
		script.generalize()
	} else {
		key = strings.Clone(text) // the caller's text may be part of a large buffer
		script.text = key
	}
	script.parser = p
	p.keep(key, script)
	return script, nil
}

// parseAbridged returns nil unless the text means the same with shorter lists.
// The grammar then sees a few rows of an INSERT, and the lexer all of them.
func (p *Parser) parseAbridged(text string) *Script {
	short, ok := syntax.Abridge(text)
	if !ok {
		return nil
	}
	// The key says which lists were cut, as only those are known to be lists.
	key, from := append(make([]byte, 0, len(short.Text)+16), 0, 1), 0
	for _, list := range short.Lists {
		key, _ = syntax.AppendShape(key, short.Text[from:list.Start]) // each part has a shape, as the whole has
		key, from = append(key, 0, '('), list.Start
	}
	key, _ = syntax.AppendShape(key, short.Text[from:])
	if script := recall(p, key); script != nil {
		return script
	}
	script, err := parse(short.Text)
	if err != nil || script.readsConstants {
		return nil
	}
	trees := make([]*syntax.Node, len(script.statements))
	for i, s := range script.statements {
		trees[i] = s.tree
	}
	if !short.Sound(trees) {
		return nil
	}
	script.generalize()
	script.parser = p
	p.keep(string(key), script)
	return script
}

func recall[Key string | []byte](p *Parser, key Key) *Script {
	p.mu.RLock()
	script, aged := p.new[string(key)], false
	if script == nil {
		script, aged = p.old[string(key)]
	}
	p.mu.RUnlock()
	if aged {
		p.keep(strings.Clone(string(key)), script)
	}
	return script
}

func (p *Parser) keep(key string, script *Script) {
	if len(key)+script.size > maxCachedScript {
		return
	}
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

// generalize makes the script stand for every text of its shape.
func (s *Script) generalize() {
	s.text = ""
	for _, statement := range s.statements {
		statement.tree.EraseConstants()
	}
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
	for n := range stmt.tree.Branches {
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
