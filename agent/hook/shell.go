package hook

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A command is a program and its arguments, and the folder that it starts in.
type command struct {
	words []string
	dir   string
}

// builtins start no program.
const builtins = ` : [ bg break cd continue dirs echo exit false fg getopts jobs popd printf pushd pwd read return set shift shopt test times true type ulimit umask unalias unset wait `

// commandsOf finds every simple command in a shell line, at any depth. An argument
// that only the shell can work out, such as $X or *.go, is left as it is written.
func commandsOf(line, dir string) (commands []command, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil, fmt.Errorf("the command cannot be read: %w; write it in plain bash", err)
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		call, ok := node.(*syntax.CallExpr)
		if !ok || err != nil {
			return err == nil
		}
		args := call.Args
		for len(args) > 1 && slices.Contains([]string{"command", "exec", "builtin"}, args[0].Lit()) && !strings.HasPrefix(args[1].Lit(), "-") {
			args = args[1:]
		}
		if len(args) == 0 {
			return true
		}
		var words []string
		for i, arg := range args {
			fields, known := fieldsOf(line, arg)
			if i == 0 && (!known || len(fields) == 0) {
				err = fmt.Errorf("the program %.100s is only known once the shell runs; name it directly", line[arg.Pos().Offset():arg.End().Offset()])
				return false
			}
			words = append(words, fields...)
		}
		switch name := words[0]; {
		case name == "cd" && len(words) == 2:
			dir = within(dir, words[1])
		case strings.Contains(builtins, " "+name+" ") && !strings.Contains(name, " "):
		case name == "command" && len(words) > 1 && strings.EqualFold(words[1], "-v"):
		case name == "source" || name == ".":
			commands = append(commands, command{append([]string{"bash"}, words[1:]...), dir})
		case slices.Contains([]string{"eval", "trap", "alias", "command", "exec", "builtin"}, name): // they run text as a shell would
			commands = append(commands, command{[]string{"bash", "-c", line[call.Pos().Offset():call.End().Offset()]}, dir})
		default:
			commands = append(commands, command{words, dir})
			var inner []command
			inner, err = commandsOf(scriptOf(words), dir)
			commands = append(commands, inner...)
		}
		return true
	})
	return commands, err
}

// scriptOf returns what a shell is given with -c, or "".
func scriptOf(words []string) string {
	if !slices.Contains([]string{"sh", "bash", "dash", "zsh"}, filepath.Base(words[0])) {
		return ""
	}
	var hasScript, isValue bool
	for _, word := range words[1:] {
		switch {
		case isValue:
			isValue = false
		case strings.HasPrefix(word, "--"):
		case strings.HasPrefix(word, "-") || strings.HasPrefix(word, "+"):
			hasScript, isValue = hasScript || strings.Contains(word, "c"), strings.ContainsAny(word, "oO")
		case hasScript:
			return word
		}
	}
	return ""
}

func fieldsOf(line string, word *syntax.Word) (_ []string, known bool) {
	known = true
	syntax.Walk(word, func(node syntax.Node) bool {
		switch node.(type) {
		case *syntax.ParamExp, *syntax.CmdSubst, *syntax.ArithmExp, *syntax.ProcSubst, *syntax.ExtGlob:
			known = false
		}
		return known
	})
	written := line[word.Pos().Offset():word.End().Offset()]
	if !known {
		return []string{written}, false
	}
	fields, err := expand.Fields(&expand.Config{Env: expand.FuncEnviron(homeOnly)}, word)
	if err != nil {
		return []string{written}, false
	}
	return fields, word.Lit() == "[" || !strings.ContainsAny(written, "*?[")
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
