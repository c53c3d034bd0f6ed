package policy

import "fmt"

// Facts answer the questions that a rule's conditions ask about an effect.
type Facts interface {
	// Fact returns the value of a declared fact, such as "sql.has_where".
	// An error denies the effect.
	Fact(name string) (Value, error)
}

// A FactSpec declares a fact that conditions may use.
type FactSpec struct {
	Name string // with its namespace, as in "sql.has_where"
	Type Type
	Doc  string
}

// A FactTable declares a protocol's facts next to the code that reads each
// from an F, so that the two cannot disagree.
type FactTable[F any] []FactOf[F]

// A FactOf is one row of a [FactTable].
type FactOf[F any] struct {
	Name string
	Type Type
	Doc  string
	Read func(F) (Value, error)
}

// Specs returns the declarations, for a [Vocabulary].
func (t FactTable[F]) Specs() []FactSpec {
	specs := make([]FactSpec, len(t))
	for i, fact := range t {
		specs[i] = FactSpec{Name: fact.Name, Type: fact.Type, Doc: fact.Doc}
	}
	return specs
}

// Read implements [Facts] for from.
func (t FactTable[F]) Read(from F, name string) (Value, error) {
	for i := range t {
		if t[i].Name == name {
			return t[i].Read(from)
		}
	}
	return Value{}, fmt.Errorf("%s is not known for this action", name)
}
