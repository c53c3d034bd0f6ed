package pgcatalog

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
)

// A body is a function's source, which is an entry only if [markMovers] keeps it.
type body struct {
	catalog.Mover
	callableAs []string
	text       string
}

// bodies has the tree of a BEGIN ATOMIC body, which names functions by OID.
// Version 13 has no such column.
var bodies = source{
	group: functionBodies,
	query: `select p.oid, proname, case when prosrc = '' then to_jsonb(p) ->> 'prosqlbody' else prosrc end
	from pg_proc p join pg_language l on l.oid = prolang where p.oid >= 16384 and lanname not in ('c', 'internal')`,
	entries: func(r row) []catalog.Entry {
		callableAs := append(words(r.text(1)), r.text(0))
		return entries(&body{catalog.Mover{ID: r.id(catalog.Functions, 0)}, callableAs, r.text(2)})
	},
}

// moves matches the ways to change the search path or the role. 2078 is set_config.
var moves = regexp.MustCompile(`(?i)search_path|:funcid 2078 |set_config"?\s*\(\s*([^'\s]|'(role|session_auth))|` +
	`\b(re)?set\s+((local|session)\s+)?"?(role|schema|authorization|session_authorization|all)\b`)

func words(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(c rune) bool { return c != '_' && !unicode.IsLetter(c) && !unicode.IsDigit(c) })
}

// markMovers keeps, of the bodies, those that may change what names mean in the
// calling session, themselves or through a function that they mention.
func markMovers(bodies []catalog.Entry) (all []catalog.Entry) {
	var others, movers []*body
	for _, entry := range bodies {
		if b, ok := entry.(*body); ok && moves.MatchString(b.text) {
			movers = append(movers, b)
		} else if ok {
			others = append(others, b)
		}
	}
	if movers == nil {
		return nil
	}
	mentioning := map[string][]*body{}
	for _, b := range others {
		for _, word := range words(b.text) {
			mentioning[word] = append(mentioning[word], b)
		}
	}
	marked := map[*body]bool{}
	for i := 0; i < len(movers); i++ {
		if marked[movers[i]] {
			continue
		}
		marked[movers[i]] = true
		all = append(all, movers[i].Mover)
		for _, word := range movers[i].callableAs {
			movers = append(movers, mentioning[word]...)
			delete(mentioning, word)
		}
	}
	return all
}
