package policy

// A Vocabulary is what one protocol lets rules say.
type Vocabulary struct {
	Name  string
	Verbs []VerbSpec
	Facts []FactSpec
}

// A VerbSpec declares a verb and how its targets are written.
type VerbSpec struct {
	Verb   Verb
	Class  Class
	Syntax *Syntax
	Doc    string
	Rows   RowUse
}

// A Class says which group, if any, stands for a verb.
type Class int

const (
	ByName Class = iota // in no group, except that a deny's @write includes it
	Read                // in @read
	Write               // in @write
)

// A Syntax is one way to write targets, such as paths or SQL names.
type Syntax struct {
	// Parse splits a rule's target into segments. Its error shows the fix.
	Parse func(pattern string) ([]Glob, error)

	// Format prints a target the way a rule would name it.
	Format func(Target) string

	// Complete, if set, gives an effect that was read from text what its parser
	// would have: the guards, for one, which printing leaves out.
	Complete func(*Effect)

	// Bare is set when nearly any word is a valid target. A rule must name such
	// a verb for a target to count as valid, or a typo would never be noticed.
	Bare bool

	// Loose widens a deny or hold to targets that differ only in letter case or
	// in an empty last segment.
	Loose bool

	// Nested widens a deny or hold to everything below its target.
	Nested bool
}

// Word is the syntax of targets that are a single name, such as a channel.
var Word = &Syntax{
	Parse: func(pattern string) ([]Glob, error) {
		glob, err := ParseGlob(pattern)
		return []Glob{glob}, err
	},
	Format: func(t Target) string { return t.Join("") },
	Bare:   true,
	Loose:  true,
}
