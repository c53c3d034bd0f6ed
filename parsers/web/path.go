package web

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/policy"
)

const (
	maxPathBytes    = 16 << 10
	maxPathSegments = 256
	maxPathReadings = 16
)

// Paths is the syntax of a URL's path. Segments are compared decoded.
var Paths = &policy.Syntax{Parse: parsePath, Format: formatPath, Loose: true}

func parsePath(pattern string) ([]policy.Glob, error) {
	rest, rooted := strings.CutPrefix(pattern, "/")
	if u, err := url.Parse(pattern); err == nil && u.Scheme != "" && u.Host != "" {
		return nil, fmt.Errorf("a target is the path alone, and the endpoint names the host; write %q", "/"+strings.TrimPrefix(u.Path, "/"))
	}
	switch {
	case !rooted:
		return nil, fmt.Errorf("a path starts with /; write %q", "/"+pattern)
	case strings.ContainsAny(pattern, "?#"):
		return nil, errors.New("a path has no query; test http.query in when")
	case strings.ContainsAny(pattern, "{}"):
		return nil, errors.New("write * for a segment that varies, or %7B and %7D for real braces")
	}
	names := strings.Split(rest, "/")
	globs := make([]policy.Glob, len(names))
	for i, name := range names {
		if name == "" && i == len(names)-1 {
			globs[i] = policy.Literal("")
			continue
		}
		if isDots(name) {
			return nil, errDots
		}
		glob, err := policy.ParseGlob(name)
		if err != nil {
			return nil, err
		}
		globs[i] = glob.Map(unescape)
	}
	return globs, nil
}

var segmentEscapes = strings.NewReplacer("%", "%25", "/", "%2F", "*", "%2A", "?", "%3F", "#", "%23", "{", "%7B", "}", "%7D")

func formatPath(t policy.Target) string {
	var text strings.Builder
	for _, segment := range t.Segments {
		text.WriteByte('/')
		text.WriteString(segmentEscapes.Replace(segment.Name))
	}
	if t.Open {
		text.WriteString("/**")
	}
	return text.String()
}

var (
	errDots     = errors.New("the path has a . or .. segment, which servers resolve in different ways; write it without")
	errLongPath = fmt.Errorf("the path is longer than %d KiB or %d segments", maxPathBytes>>10, maxPathSegments)
)

// pathReadings returns the decoded segments of a path, followed by every other
// path that a server, or a chain of them, is known to take it for.
func pathReadings(escaped string) ([][]string, error) {
	rest, rooted := strings.CutPrefix(escaped, "/")
	if !rooted {
		return nil, errors.New("the path must start with /")
	}
	if len(escaped) > maxPathBytes {
		return nil, errLongPath
	}
	readings := [][]string{strings.Split(rest, "/")}
	for i, name := range readings[0] {
		readings[0][i] = unescape(name)
	}
	for i := 0; i < len(readings); i++ {
		switch {
		case len(readings[i]) > maxPathSegments:
			return nil, errLongPath
		case slices.ContainsFunc(readings[i], isDots):
			return nil, errDots
		case slices.ContainsFunc(readings[i], func(name string) bool { return strings.ContainsRune(name, 0) }):
			return nil, errors.New("the path has a NUL in it")
		case len(readings) > maxPathReadings:
			return nil, errors.New("servers could read this path in too many ways; write it more plainly")
		case !slices.ContainsFunc(readings[i], isOdd) && !slices.Contains(readings[i][:len(readings[i])-1], ""):
			continue
		}
		for _, reread := range rereadings {
			other := reread(readings[i])
			if !slices.ContainsFunc(readings, func(known []string) bool { return slices.Equal(known, other) }) {
				readings = append(readings, other)
			}
		}
	}
	return readings, nil
}

func isDots(name string) bool { return name == "." || name == ".." }

// isOdd is true of every name that one of the rereadings would change.
func isOdd(name string) bool {
	return strings.ContainsAny(name, `/\;%?#`) || trimmed(name) != name
}

var rereadings = []func([]string) []string{
	splitAt("/"),
	splitAt(`\`),
	eachName(unescape), // a proxy decodes, and so does the server behind it
	eachName(func(name string) string { name, _, _ = strings.Cut(name, ";"); return name }),
	eachName(strings.TrimSpace),
	eachName(trimmed),
	mergeSlashes,
	cutAtQuery,
}

// trimmed is a name as Windows reads it.
func trimmed(name string) string { return strings.TrimRight(strings.TrimSpace(name), ". ") }

func eachName(change func(string) string) func([]string) []string {
	return func(path []string) []string {
		path = slices.Clone(path)
		for i, name := range path {
			path[i] = change(name)
		}
		return path
	}
}

func splitAt(separator string) func([]string) []string {
	return func(path []string) []string { return strings.Split(strings.Join(path, separator), separator) }
}

func mergeSlashes(path []string) []string {
	last := len(path) - 1
	return append(slices.DeleteFunc(slices.Clone(path[:last]), func(name string) bool { return name == "" }), path[last])
}

func cutAtQuery(path []string) []string {
	for i, name := range path {
		if end := strings.IndexAny(name, "?#"); end >= 0 {
			return append(slices.Clone(path[:i]), name[:end])
		}
	}
	return path
}

// unescape decodes what it can and keeps the rest, as lenient servers do.
func unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	decoded := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '%' && i+2 < len(text) {
			if value, err := hex.DecodeString(text[i+1 : i+3]); err == nil {
				c, i = value[0], i+2
			}
		}
		decoded = append(decoded, c)
	}
	return string(decoded)
}
