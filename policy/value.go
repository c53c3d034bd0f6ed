package policy

import (
	"maps"
	"slices"
)

// A Type is what a fact or expression holds.
type Type int

const (
	// TypeDynamic is known only at run time, as with a field of a JSON body.
	// It is also the type of null.
	TypeDynamic Type = iota
	TypeBool
	TypeNumber
	TypeString
	TypeList
	TypeObject
)

func (t Type) String() string {
	return [...]string{"null", "bool", "number", "string", "list", "object"}[t]
}

func (t Type) withArticle() string {
	return [...]string{"null", "a bool", "a number", "a string", "a list", "an object"}[t]
}

// MaxExactNumber is where whole numbers stop being told apart. Conditions may
// not name a number this large, so no larger value can equal one of theirs.
const MaxExactNumber = 1 << 53

// A Value is a fact's value. The zero Value is null.
type Value struct {
	kind   Type
	number float64 // 1 for true
	text   string
	items  []Value
	fields *object
}

type object struct {
	values map[string]Value
	// check vets a lookup, for objects whose keys servers read loosely.
	check func(key string) (string, error)
}

// Bool returns a bool value.
func Bool(b bool) Value {
	if b {
		return Value{kind: TypeBool, number: 1}
	}
	return Value{kind: TypeBool}
}

// Number returns a number value.
func Number(n float64) Value { return Value{kind: TypeNumber, number: n} }

// String returns a string value.
func String(s string) Value { return Value{kind: TypeString, text: s} }

// List returns a list value.
func List(items ...Value) Value { return Value{kind: TypeList, items: items} }

// Strings returns a list of strings.
func Strings(texts []string) Value {
	items := make([]Value, len(texts))
	for i, text := range texts {
		items[i] = String(text)
	}
	return List(items...)
}

// Object returns an object value. A key that it lacks reads as null.
func Object(fields map[string]Value) Value {
	return CheckedObject(fields, nil)
}

// CheckedObject is an [Object] whose lookups go through check, which returns
// the key to read, or an error when the answer would be ambiguous.
func CheckedObject(fields map[string]Value, check func(key string) (string, error)) Value {
	return Value{kind: TypeObject, fields: &object{values: fields, check: check}}
}

// Type is [TypeDynamic] for null.
func (v Value) Type() Type { return v.kind }

func (v Value) isNull() bool { return v.kind == TypeDynamic }

func (v Value) isTrue() bool { return v.kind == TypeBool && v.number != 0 }

// Equal reports whether both values have the same type and content.
func (v Value) Equal(other Value) bool {
	if v.kind != other.kind {
		return false
	}
	switch v.kind {
	case TypeList:
		return slices.EqualFunc(v.items, other.items, Value.Equal)
	case TypeObject:
		return maps.EqualFunc(v.fields.values, other.fields.values, Value.Equal)
	default:
		return v.number == other.number && v.text == other.text
	}
}
