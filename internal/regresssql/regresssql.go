// Package regresssql reads PostgreSQL's regression scripts, which are written
// for psql, as statements that any client can send to a scratch server.
package regresssql

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/wirelatch/wirelatch/parsers/sql/syntax"
)

// Setup names the scripts, in order, that make the objects which the others use.
var Setup = []string{"test_setup", "create_misc", "create_operator", "create_type", "create_index", "create_view", "create_aggregate"}

// A File is one script.
type File struct {
	Name       string // without .sql
	Statements []Statement
}

// A Statement is what psql would send as one message.
type Statement struct {
	Text string
	Line int

	// CopyIn is set for COPY FROM STDIN, and Data is the lines that follow it.
	CopyIn bool
	Data   string
}

// Read returns the scripts in a folder, in order of name.
func Read(folder string) ([]File, error) {
	paths, err := filepath.Glob(filepath.Join(folder, "*.sql"))
	if folder == "" || len(paths) == 0 {
		return nil, errors.Join(errors.New("no .sql files; set REGRESS_SQL to the folder of PostgreSQL's regression scripts"), err)
	}
	var files []File
	for _, path := range paths {
		script, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files = append(files, File{strings.TrimSuffix(filepath.Base(path), ".sql"), Split(string(script))})
	}
	return files, nil
}

var (
	copyIn  = regexp.MustCompile(`(?is)^copy\s.*\bfrom\s+std(in|out)\b`)
	copyEnd = regexp.MustCompile(`(?m)^\\\.\r?$`)
	routine = regexp.MustCompile(`(?i)^create\s+(or\s+replace\s+)?(function|procedure)\b`)

	// reachesOut matches what would connect to another server, or touch files or programs.
	reachesOut = regexp.MustCompile(`(?is)\b(create|alter)\s+subscription\b|\balter\s+system\b|\bcreate\s+tablespace\b|^load\b|` +
		`\blo_(import|export)\b|\bpg_(read_|ls_|stat_file)|\bcopy\b.*\b(from|to)\s+(program\b|e?')`)
)

// Split returns a script's statements. It leaves out psql's own commands, text
// that is not UTF-8, and statements that reach outside the server. Variables
// such as :name stay as they are, and so are syntax errors.
func Split(script string) []Statement {
	var statements []Statement
	lexer := syntax.Lexer{Text: script}
	line, counted := 1, 0
	for {
		start, stop, ok := next(&lexer)
		if !ok {
			return statements
		}
		line, counted = line+strings.Count(script[counted:start], "\n"), start
		s := Statement{Text: script[start:stop], Line: line}
		if s.CopyIn = copyIn.MatchString(s.Text); s.CopyIn {
			s.Data = copyData(&lexer)
		}
		if utf8.ValidString(s.Text) && !reachesOut.MatchString(s.Text) {
			statements = append(statements, s)
		}
	}
}

// next finds the next statement, which ends at a semicolon outside brackets and
// function bodies, or at a command such as \gset.
func next(lexer *syntax.Lexer) (start, stop int, ok bool) {
	depth := 0
	for {
		token := lexer.Next()
		switch {
		case token.Kind == syntax.End:
			return start, stop, ok
		case lexer.Is(token, `\`):
			if skipLine(lexer); ok {
				return start, stop, true
			}
			continue
		case lexer.Is(token, ";") && depth <= 0:
			if ok {
				return start, stop, true
			}
			continue
		case !ok:
			start, ok = token.Start, true
		}
		inRoutine := func() bool { return routine.MatchString(lexer.Text[start:token.Start]) }
		if lexer.Is(token, "(") || (lexer.Is(token, "begin") || lexer.Is(token, "case")) && inRoutine() {
			depth++
		} else if lexer.Is(token, ")") || lexer.Is(token, "end") && inRoutine() {
			depth--
		}
		stop = token.Stop
	}
}

func skipLine(lexer *syntax.Lexer) {
	_, rest, _ := strings.Cut(lexer.Text[lexer.At:], "\n")
	lexer.At = len(lexer.Text) - len(rest)
}

// copyData takes the lines up to \. unless more SQL comes
// first, as it does after a COPY that is meant to fail.
func copyData(lexer *syntax.Lexer) string {
	skipLine(lexer)
	rest := lexer.Text[lexer.At:]
	end := copyEnd.FindStringIndex(rest)
	if end == nil || strings.Contains(rest[:end[0]], ";\n") {
		return ""
	}
	lexer.At += end[1]
	return rest[:end[0]]
}
