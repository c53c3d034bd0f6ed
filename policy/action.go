// Package policy decides whether an agent may take an action.
//
// [Compile] checks rules once, at load. [Set.Decide] does no I/O and denies
// any action that no rule allows or that a rule cannot be evaluated against.
// The package names no protocol: each one describes itself with a [Vocabulary].
package policy

// An Action is one thing that an agent asks of an endpoint: a message of SQL,
// an HTTP request. It is allowed, held or denied as a whole.
type Action struct {
	Agent    string
	Endpoint string
	Effects  []Effect

	// Bundled is how many statements or calls it carries, if several. A budget counts each.
	Bundled int

	// Profiles are those sealed into the token. The agent's own apply as well.
	Profiles []string

	// Text is the statement or request line, and Params its bound values, as
	// people may see them: the parser has already hidden passwords.
	Text   string
	Params []string

	// Problem is why the action could not be read. It denies the action.
	Problem error
}

// A Verb is what an effect does to its target, such as "select" or "post".
type Verb string

// An Effect is a verb on a target.
type Effect struct {
	Verb   Verb
	Target Target

	// Implied marks an effect that needs no rule of its own, though a deny or
	// hold still touches it.
	Implied bool

	// Facts describe the statement or request that has this effect.
	Facts Facts
}

func (e Effect) String() string {
	return string(e.Verb) + " " + e.Target.String()
}

// Equal reports whether both effects do the same to the same target.
func (e Effect) Equal(other Effect) bool {
	return e.Verb == other.Verb && e.Implied == other.Implied && e.Target.Equal(other.Target)
}
