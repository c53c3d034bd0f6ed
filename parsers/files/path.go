package files

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/wirelatch/wirelatch/policy"
)

// Top is the path of a root itself.
const Top = "."

const (
	maxPathBytes = 4096
	maxNameBytes = 255

	// MaxDepth is how many names a path can have.
	MaxDepth = 128
)

var errDots = errors.New("a path cannot have .. in it; name it from the endpoint's root down")

// Paths is the syntax of paths below a root. A deny or hold also touches other
// letter cases, and everything below what it names.
var Paths = &policy.Syntax{Parse: parsePattern, Format: format, Loose: true, Nested: true}

// Split reads ENDPOINT/path. The path comes back clean, and is [Top] if there is none.
func Split(text string) (endpoint, path string, err error) {
	endpoint, path, _ = strings.Cut(text, "/")
	if endpoint == "" || endpoint == "~" || endpoint == Top {
		return "", "", errors.New("a path starts with the name of a files endpoint, as in work/app/main.go")
	}
	path, err = Clean(path)
	return endpoint, path, err
}

// Clean returns the one way to write a path below a root: with no empty name and no ".".
func Clean(path string) (string, error) {
	if len(path) > maxPathBytes {
		return "", fmt.Errorf("a path has at most %d bytes", maxPathBytes)
	}
	var names []string
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == Top {
			continue
		}
		if err := CheckName(name); err != nil {
			return "", err
		}
		names = append(names, name)
	}
	switch {
	case names == nil:
		return Top, nil
	case len(names) > MaxDepth:
		return "", fmt.Errorf("a path has at most %d names", MaxDepth)
	}
	return strings.Join(names, "/"), nil
}

// CheckName objects to a name that no path may have.
func CheckName(name string) error {
	switch {
	case name == "..":
		return errDots
	case len(name) > maxNameBytes:
		return fmt.Errorf("a name has at most %d bytes", maxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("a path is UTF-8 text with no control character")
	case !isASCII(name) && strings.Trim(Spelling(name), ".") == "":
		return errors.New("a name needs a character that can be seen")
	}
	return nil
}

// Names are the steps of a clean path.
func Names(path string) []string {
	if path == Top {
		return nil
	}
	return strings.Split(path, "/")
}

// Target is what rules know a clean path as.
func Target(path string) policy.Target {
	target := Paths.Target(Names(path)...)
	for i := range target.Segments {
		target.Segments[i].Name = Spelling(target.Segments[i].Name)
	}
	return target
}

// Spelling is the same for all names that some file system takes for one, letter
// case apart: accents are composed, invisible characters dropped, and ß is ss.
func Spelling(name string) string {
	if isASCII(name) {
		return name
	}
	var plain strings.Builder
	fold := cases.Fold()
	for _, r := range norm.NFC.String(name) {
		if unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			continue
		}
		if folded := fold.String(string(r)); utf8.RuneCountInString(folded) > 1 {
			plain.WriteString(folded)
		} else {
			plain.WriteRune(r)
		}
	}
	return norm.NFC.String(plain.String())
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func parsePattern(pattern string) ([]policy.Glob, error) {
	switch {
	case pattern == Top:
		return []policy.Glob{}, nil
	case strings.HasPrefix(pattern, "/") || strings.HasPrefix(pattern, "~/") || strings.HasPrefix(pattern, "./"):
		return nil, errors.New(`a file's target is its path below the endpoint's root, as in "app/**"`)
	case strings.HasSuffix(pattern, "/"):
		return nil, fmt.Errorf("a folder and all that is in it is written %q", pattern+"**")
	case strings.Contains(pattern, "{") && strings.Contains(pattern, ","):
		return nil, errors.New("braces list no choices here; give each as a target of its own, or write %7B for a real brace")
	}
	var globs []policy.Glob
	for name := range strings.SplitSeq(pattern, "/") {
		if name == ".." || name == Top {
			return nil, errDots
		}
		glob, err := policy.ParseGlob(name)
		if err != nil {
			return nil, err
		}
		globs = append(globs, glob.Map(func(piece string) string { return Spelling(unescape(piece)) }))
	}
	return globs, nil
}

func unescape(piece string) string {
	if !strings.Contains(piece, "%") {
		return piece
	}
	return strings.NewReplacer("%2A", "*", "%7B", "{", "%7E", "~", "%25", "%").Replace(piece)
}

func format(t policy.Target) string {
	if len(t.Segments) == 0 && !t.Open {
		return Top
	}
	escaped := policy.Target{Segments: make([]policy.Segment, len(t.Segments)), Open: t.Open}
	for i, segment := range t.Segments {
		if strings.ContainsAny(segment.Name, "%*{") {
			segment.Name = strings.NewReplacer("*", "%2A", "{", "%7B", "%", "%25").Replace(segment.Name)
		}
		escaped.Segments[i] = segment
	}
	text := escaped.Join("/")
	if strings.HasPrefix(text, "~/") { // which a rule's author would mean as the home folder
		text = "%7E" + text[1:]
	}
	return text
}
