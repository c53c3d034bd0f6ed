package postgres

import "maps"

// A cursor is something with a name that FETCH or Execute could run past a limit.
type cursor struct {
	quota *quota // nil for a portal, which only its own Execute may run
	held  bool
}

// cursors are those that the server has confirmed. Some may be closed since,
// but none that is open is missing.
type cursors map[string]cursor

func (c *cursors) set(name string, opened cursor) {
	if *c == nil {
		*c = cursors{}
	}
	(*c)[name] = opened
}

func (c *cursors) bound(p *portal) {
	if p.guarded {
		c.set(p.name, cursor{})
	}
}

func (c cursors) endTransaction() {
	if len(c) > 0 {
		maps.DeleteFunc(c, func(_ string, opened cursor) bool { return !opened.held })
	}
}

// followCursor notes what a statement that has succeeded did to a cursor.
func (l *ledger) followCursor(c *check) {
	switch use := c.part.Cursor; {
	case use.Declares && c.quota != nil:
		l.cursors.set(use.Name, cursor{c.quota, use.Held})
	case use.Closes && use.Name == "":
		clear(l.cursors)
	case use.Declares, use.Closes:
		delete(l.cursors, use.Name)
	}
}

// consultCursors gives a FETCH its cursor's quota, or the check a refusal.
func (s *session) consultCursors(c *check) error {
	use := c.part.Cursor
	if (!use.Fetches || c.quota != nil) && (!use.Declares || c.quota == nil) {
		return nil
	}
	l := &s.ledger
	if use.Fetches {
		if err := s.drain(); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch found, known := l.cursors[use.Name]; {
	case use.Declares && len(l.cursors) >= maxPortals:
		c.refusal = problemf(codeTooLarge, "wirelatch keeps at most %d cursors open under a row limit; close some", maxPortals)
	case use.Declares:
	case known && found.quota == nil:
		c.refusal = problemf(codeDenied, "wirelatch cannot limit the rows of portal %q here; bind it again, and run it with Execute", use.Name)
	default:
		c.quota = found.quota
	}
	return nil
}

// executeCursor runs what this session has not bound, or no longer knows of.
func (s *session) executeCursor(name string, length int) error {
	if !s.limits.used {
		return s.forward(debt{kind: kindExecute}, length) // a cursor was admitted when it was declared
	}
	c := &check{}
	c.part.Cursor.Name, c.part.Cursor.Fetches = name, true
	return s.runChecked(c, func(d debt) error { return s.forward(d, length) })
}
