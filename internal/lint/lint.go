// Package lint finds what is wrong or doubtful in a configuration. It reads no
// secret, runs nothing and opens no connection.
package lint

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/lazy"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// A Finding is an error, which stops the load, or a warning.
type Finding struct {
	Severity string `json:"severity"`       // "error" or "warning"
	Code     string `json:"code,omitempty"` // the kind of warning
	File     string `json:"file"`
	Line     int    `json:"line,omitempty"`
	Message  string `json:"message"`
}

// A checker gathers the warnings about a configuration that has loaded.
type checker struct {
	*config.Config
	lines    map[string][]string // by file
	blocks   []*hclsyntax.Block
	warnings []Finding
}

// Check loads the configuration at path. If that fails, it returns the error
// and the same as findings; otherwise the findings are warnings.
func Check(path string) (*config.Config, []Finding, error) {
	c := checker{lines: map[string][]string{}, warnings: []Finding{}}
	if err := c.load(path); err != nil {
		return nil, errorsOf(path, err), err
	}
	c.findShadowed()
	c.findUnused()
	c.findRisky()
	return c.Config, sorted(c.warnings), nil
}

func (c *checker) load(path string) error {
	files, err := config.Read(path)
	if err == nil {
		c.Config, err = config.Parse(files)
	}
	if err != nil {
		return err
	}
	for _, file := range files {
		text, body, err := config.Syntax(file)
		if err != nil {
			return err
		}
		c.lines[file.Path], c.blocks = strings.Split(text, "\n"), append(c.blocks, body.Blocks...)
	}
	return nil
}

func errorsOf(path string, err error) (findings []Finding) {
	problems, ok := errors.AsType[config.Problems](err)
	if !ok {
		return []Finding{{Severity: "error", File: path, Message: err.Error()}}
	}
	for _, problem := range problems {
		findings = append(findings, Finding{Severity: "error", File: problem.Subject.Filename, Line: problem.Subject.Start.Line, Message: config.Describe(problem)})
	}
	return sorted(findings)
}

func sorted(findings []Finding) []Finding {
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(findings)
}

var acceptance = lazy.Regexp(`^\s*(?:#|//)\s*accept:\s*([a-z, -]+)`)

// warn keeps quiet if a comment just above the block accepts the code.
func (c *checker) warn(at hcl.Range, code, format string, args ...any) {
	for _, line := range slices.Backward(c.lines[at.Filename][:at.Start.Line-1]) {
		if line = strings.TrimSpace(line); !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "//") {
			break
		}
		if match := acceptance().FindStringSubmatch(line); match != nil && slices.Contains(strings.Fields(strings.ReplaceAll(match[1], ",", " ")), code) {
			return
		}
	}
	c.warnings = append(c.warnings, Finding{"warning", code, at.Filename, at.Start.Line, fmt.Sprintf(format, args...)})
}

// String is the finding as a line for a terminal.
func (f Finding) String() string {
	return plaintext.Log(plaintext.Line(fmt.Sprintf("%s:%d: %s: %s [%s]", f.File, f.Line, f.Severity, f.Message, f.Code)))
}

var (
	annotationText     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	annotationProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// Annotation is the finding as a GitHub Actions workflow command.
func (f Finding) Annotation() string {
	return plaintext.Line(fmt.Sprintf("::%s file=%s,line=%d,title=%s::%s", f.Severity,
		annotationProperty.Replace(f.File), max(f.Line, 1), strings.TrimSpace("wirelatch "+f.Code), annotationText.Replace(f.Message)))
}
