package postgres

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/wirelatch/wirelatch/parsers/sql"
)

var errNoEstimate = errors.New("the server gave no estimate")

// A planNode is a step of the server's plan.
type planNode struct {
	Type      string     `json:"Node Type"`
	Operation string     `json:"Operation"`
	Table     string     `json:"Relation Name"`
	Role      string     `json:"Parent Relationship"`
	Estimate  float64    `json:"Plan Rows"`
	Inputs    []planNode `json:"Plans"`
}

func (n *planNode) rows() int64 {
	const ceiling = 1e15 // keeps sums far from overflowing
	return int64(min(n.Estimate, ceiling))
}

// explain plans a statement, and does not run it.
func (s *session) explain(text string, uses func(param int) bool) (*planNode, error) {
	row, err := s.look("EXPLAIN (FORMAT JSON) "+text, uses)
	if err != nil {
		return nil, err
	}
	var plans []struct{ Plan planNode }
	if len(row) == 1 {
		if text, _ := s.charset.decode(row[0]); json.Unmarshal([]byte(text), &plans) == nil && len(plans) == 1 {
			return &plans[0].Plan, nil
		}
	}
	return nil, errNoEstimate
}

// addEstimate stands in for a count that cannot be run.
func (s *session) addEstimate(f *forecast, count *sql.Count) error {
	plan, err := s.explain(count.Rows, count.Uses)
	if err != nil {
		return err
	}
	f.guess(string(count.Changes[0].Verb), count.Changes[0].Table, plan.rows())
	for _, change := range count.Changes[1:] {
		f.lines = append(f.lines, fmt.Sprintf("%s %s: by cascade, not estimated", change.Verb, change.Table))
	}
	return nil
}

// addPlanned estimates a write that has no count, from the rows that its plan feeds to each table.
func (s *session) addPlanned(f *forecast, text string) error {
	plan, err := s.explain(text, func(int) bool { return true })
	if err != nil {
		return err
	}
	before := len(f.lines)
	for nodes := []planNode{*plan}; len(nodes) > 0; nodes = append(nodes[1:], nodes[0].Inputs...) {
		for _, input := range nodes[0].Inputs {
			if nodes[0].Type == "ModifyTable" && input.Role == "Outer" {
				f.guess(strings.ToLower(nodes[0].Operation), fmt.Sprintf("%q", nodes[0].Table), input.rows())
			}
		}
	}
	if len(f.lines) == before {
		return errNoEstimate
	}
	f.lines = append(f.lines, "Cascades are not estimated.")
	return nil
}

func (f *forecast) guess(verb, table string, rows int64) {
	const ceiling = 1e16
	f.rows, f.estimated = min(f.rows+rows, ceiling), true
	f.lines = append(f.lines, fmt.Sprintf("%s %s: about %s", verb, table, rowCount(rows)))
}
