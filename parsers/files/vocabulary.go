// Package files turns paths below a root into effects. It does no I/O.
package files

import "github.com/wirelatch/wirelatch/policy"

// The verbs of plain file calls.
const (
	Read  policy.Verb = "read"
	List  policy.Verb = "list"
	Stat  policy.Verb = "stat"
	Write policy.Verb = "write"
)

// Vocabulary is what rules can say about files.
var Vocabulary = &policy.Vocabulary{
	Name: "files",
	Verbs: []policy.VerbSpec{
		{Verb: Read, Class: policy.Read, Syntax: Paths, Doc: "Reading a file's content."},
		{Verb: List, Class: policy.Read, Syntax: Paths, Doc: "Listing or searching a folder, and appearing in a listing."},
		{Verb: Stat, Class: policy.Read, Syntax: Paths, Doc: "Asking for the type, size and time of a file or folder."},
		{Verb: Write, Class: policy.Write, Syntax: Paths, Doc: "Creating, replacing or appending to a file."},
	},
	Facts: facts.Specs(),
}

// Facts describe a write. For any other call they are zero.
type Facts struct {
	Mode  string
	Bytes int64
}

var facts = policy.FactTable[Facts]{
	{Name: "file.write_mode", Type: policy.TypeString, Doc: `"replace", "append" or "create" for a write, and otherwise "".`,
		Read: func(f Facts) (policy.Value, error) { return policy.String(f.Mode), nil }},
	{Name: "file.write_bytes", Type: policy.TypeNumber, Doc: "How many bytes a write has, and otherwise 0.",
		Read: func(f Facts) (policy.Value, error) { return policy.Number(float64(f.Bytes)), nil }},
}

// Fact implements [policy.Facts].
func (f Facts) Fact(name string) (policy.Value, error) { return facts.Read(f, name) }

// Effect is a verb on a clean path.
func Effect(verb policy.Verb, path string, facts Facts) policy.Effect {
	return policy.Effect{Verb: verb, Target: Target(path), Facts: facts}
}
