package postgres

import (
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/parsers/sql"
)

const maxStatements = 20_000 // in one session

// A statement is SQL text that has been parsed.
type statement struct {
	sql.Prepared
	copies bool // may be COPY FROM STDIN

	// alterations is the session's count of schema changes when Since was set.
	alterations uint64

	// source is the message whose PREPARE made this statement. All of its tree
	// stays in memory while it has any offspring, which the ledger counts.
	source    *statement
	offspring int

	// described has the parameters' types, once the server has told the client.
	described atomic.Pointer[[]uint32]
}

func newStatement(prepared sql.Prepared) *statement {
	return &statement{Prepared: prepared, copies: mentions(prepared.Text, "copy")}
}

func (s *statement) size() int { return len(s.Text) + s.Script.Size() }

// paramTypes has 0 for a parameter whose type is not known, or ends before it.
func (s *statement) paramTypes() []uint32 {
	if described := s.described.Load(); described != nil {
		return *described
	}
	return s.ParamOIDs
}

// mentions reports whether text contains a lower-case word in any letter case.
func mentions(text, word string) bool {
next:
	for i := 0; i+len(word) <= len(text); i++ {
		for j := range len(word) {
			if text[i+j]|0x20 != word[j] {
				continue next
			}
		}
		return true
	}
	return false
}

// statements are those that the server has confirmed. It may hold one that the
// server has since dropped, but never another under the same name.
type statements struct {
	byName map[string]*statement
	bytes  int
}

// set defines the name, or with nil, forgets it.
func (s *statements) set(name string, defined *statement) {
	if old := s.byName[name]; old != nil {
		s.count(old, -1)
	}
	if defined == nil {
		delete(s.byName, name)
		return
	}
	s.byName[name] = defined
	s.count(defined, +1)
}

func (s *statements) count(st *statement, change int) {
	s.bytes += change * st.size()
	if source := st.source; source != nil {
		before := source.offspring
		if source.offspring += change; before == 0 || source.offspring == 0 {
			s.bytes += change * source.size()
		}
	}
}

// apply follows SQL's PREPARE and DEALLOCATE, which share the protocol's names.
func (s *statements) apply(step sql.Step, source *statement) {
	switch {
	case step.Prepare != nil:
		prepared := newStatement(*step.Prepare)
		prepared.source = source
		s.set(step.Name, prepared)
	case step.Name != "":
		s.set(step.Name, nil)
	case step.DeallocateAll:
		for name := range s.byName {
			if name != "" {
				s.set(name, nil)
			}
		}
	}
}

func (s *statements) describe(name string, body []byte) {
	var description pgproto3.ParameterDescription
	if described := s.byName[name]; described != nil && description.Decode(body) == nil {
		described.described.Store(&description.ParameterOIDs)
	}
}

// statement returns what the server will find under the name, or nil. Where
// that hangs on a message still unanswered, it waits for the answer.
func (s *session) statement(name string) (*statement, error) {
	if s.names.parsed != nil && s.names.parsedName == name {
		return s.names.parsed, nil
	}
	l := &s.ledger
	l.mu.Lock()
	found, changing := l.statements.byName[name], l.renames.named > 0
	if name == "" {
		changing = l.renames.unnamed > 0
	}
	l.mu.Unlock()
	if !changing {
		return found, nil
	}
	if err := s.drain(); err != nil {
		return nil, err
	}
	return s.statement(name)
}

// roomToPrepare refuses a session that holds too much already.
func (s *session) roomToPrepare() error {
	l := &s.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case len(l.statements.byName) >= maxStatements:
		return problemf(codeTooLarge, "wirelatch keeps at most %d prepared statements for a session; deallocate some", maxStatements)
	case l.tab.overdrawn():
		return errOverdrawn
	}
	return nil
}
