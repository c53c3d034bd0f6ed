package sql

import (
	"slices"

	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
)

// ParseUncached gives a script for one text alone, with all of its constants.
var ParseUncached = parse

// Tracking stands for a transaction that has changed that many definitions.
func (s Scope) Tracking(count int) *Scope {
	s.overlay = s.overlay.With(slices.Repeat([]catalog.Entry{catalog.Subscribed{}}, count)...)
	return &s
}
