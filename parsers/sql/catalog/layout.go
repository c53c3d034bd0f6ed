package catalog

import (
	"slices"
	"strconv"
	"sync"

	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// A Layout says where a relation's columns get their values. It is loaded only
// for an endpoint with rules on columns.
type Layout struct {
	ID
	Attributes []Attribute // in the order of *

	// Keys has the columns of each unique constraint, and under "" the primary key's.
	Keys map[string][]string

	// Query is a view's pg_node_tree, read on first use. Without one, Known is all.
	Query string
	Known []Flow

	once sync.Once
}

// An Attribute is a column in its place.
type Attribute struct {
	Number int      `json:"number"`
	Name   string   `json:"name"`
	From   []string `json:"from,omitempty"` // the columns that it is generated from
}

// A Flow is a column that a view reads.
type Flow struct {
	Output   int `json:"output"` // the view's column that needs it; 0 if any row does
	Relation ID  `json:"relation"`
	Number   int `json:"number"` // 0 for the whole row
}

func (l *Layout) addTo(x *index) { x.layouts.add(l.ID, l) }

// Layout returns a relation's layout, or a blank one.
func (v View) Layout(id ID) *Layout {
	return latest(find(v, id, func(x *index) *multi[ID, *Layout] { return &x.layouts }))
}

// Named returns the column of that name, or a blank one.
func (l *Layout) Named(name string) Attribute {
	return l.attribute(func(a Attribute) bool { return a.Name == name })
}

// Numbered returns the column of that number, or a blank one.
func (l *Layout) Numbered(number int) Attribute {
	return l.attribute(func(a Attribute) bool { return a.Number == number })
}

func (l *Layout) attribute(is func(Attribute) bool) Attribute {
	if i := slices.IndexFunc(l.Attributes, is); i >= 0 {
		return l.Attributes[i]
	}
	return Attribute{}
}

// Flows returns what a view reads. It is nil where that is not known.
func (l *Layout) Flows() []Flow {
	l.once.Do(func() {
		if l.Query == "" {
			return
		}
		if root, err := syntax.ParseStored(l.Query); err == nil {
			f := flowReader{flows: []Flow{}, seen: map[Flow]bool{}}
			f.read(root, nil, 0)
			l.Known = f.flows
		}
	})
	return l.Known
}

type flowReader struct {
	flows []Flow
	seen  map[Flow]bool
}

// read puts every column below n down to output. Only the outermost query's
// outputs are told apart: what a subquery in FROM reads, any row needs.
func (f *flowReader) read(n *syntax.Node, queries []*syntax.Node, output int) {
	switch n.Kind() {
	case "VAR":
		f.readVariable(n, queries, output)
		return
	case "QUERY":
		queries = append(slices.Clip(queries), n)
	case "TARGETENTRY":
		if len(queries) == 1 && !queries[0].Flag("hasTargetSRFs") && !n.Flag("resjunk") && n.Str("ressortgroupref") == "0" {
			output = integer(n.Get("resno"))
		}
	}
	for field := range n.Each {
		if field.Field != "joinaliasvars" { // which lists every column, used or not
			f.read(field, queries, output)
		}
	}
}

func (f *flowReader) readVariable(n *syntax.Node, queries []*syntax.Node, output int) {
	queries = queries[:max(len(queries)-integer(n.Get("varlevelsup")), 0)]
	number := integer(n.Get("varattno"))
	if len(queries) == 0 || number < 0 {
		return
	}
	entry := queries[len(queries)-1].Get("rtable").Item(integer(n.Get("varno")) - 1)
	flow := Flow{output, Relations.ID(oid(entry.Get("relid"))), number}
	switch joined := entry.Get("joinaliasvars"); {
	case joined != nil && number == 0:
		f.read(joined, queries, output)
	case joined != nil:
		f.read(joined.Item(number-1), queries, output)
	case flow.Relation != 0 && !f.seen[flow]:
		f.seen[flow], f.flows = true, append(f.flows, flow)
	}
}

func integer(n *syntax.Node) int {
	number, _ := strconv.Atoi(n.Text()) // anything else is 0, which stands for all
	return number
}
