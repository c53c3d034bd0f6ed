package policy

import (
	"slices"
	"strings"
)

// A Target is what an effect acts on: one thing, or a set of them.
type Target struct {
	Syntax   *Syntax
	Segments []Segment

	// Open adds everything below the last segment to the set.
	Open bool
}

// A Segment is one step of a target. Its name is never a pattern.
type Segment struct {
	Name string `json:"name"`

	// Any stands for every name.
	Any bool `json:"any,omitempty"`

	// Guarded is covered only by a rule that spells the name out.
	Guarded bool `json:"-"`
}

// Target returns the single thing with the given names.
func (s *Syntax) Target(names ...string) Target {
	segments := make([]Segment, len(names))
	for i, name := range names {
		segments[i].Name = name
	}
	return Target{Syntax: s, Segments: segments}
}

func (t Target) String() string {
	if t.Syntax == nil {
		return t.Join("/")
	}
	return t.Syntax.Format(t)
}

// Join prints the segments with separator between them, and sets as * and **.
func (t Target) Join(separator string) string {
	names := make([]string, 0, len(t.Segments)+1)
	for _, segment := range t.Segments {
		if segment.Any {
			segment.Name = "*"
		}
		names = append(names, segment.Name)
	}
	if t.Open {
		names = append(names, "**")
	}
	return strings.Join(names, separator)
}

// Equal reports whether both targets name the same set.
func (t Target) Equal(other Target) bool {
	return t.Syntax == other.Syntax && t.Open == other.Open && slices.Equal(t.Segments, other.Segments)
}
