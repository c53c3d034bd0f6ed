package fuzz

import (
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"golang.org/x/text/unicode/norm"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/wirelatch/wirelatch/parsers/argv"
	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
)

// The arguments of a tool, a program and a file call, one on each line, mean to
// us what they mean to a real parser of flags, a shell and a file system.
func FuzzArguments(f *testing.F) {
	for _, text := range []string{
		"pr\nlist\n-vf", "pr\n--repo\nx\nmerge", "--repo=x\npr\nlist\n--force=true", "pr\nlist\n-r\n--\n-f", "curl\n-u\nme:pw\n--token=a; rm x\nit's\n",
		`a 'b c'"\"d\e" \ f`, "app/**/*.go\napp/a/b.go", "a//./b/\n../c", "Stra\u00dfe/cafe\u0301\u200d\n.\u200d.",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		words := strings.Split(text, "\n")
		checkTool(t, words)
		checkExec(t, words)
		checkFilePath(t, words[0], words[len(words)-1])
	})
}

func checkTool(t *testing.T, args []string) {
	grammar := argv.ToolGrammar{DeniedSubcommands: []string{"pr/merge"}, DeniedFlags: []string{"--force", "-f"}, ReadOnly: []string{"pr/list"}}
	effect, err := grammar.Read(args)
	if err != nil {
		return
	}
	tool, pr := &cobra.Command{Use: "tool", SilenceErrors: true, SilenceUsage: true}, &cobra.Command{Use: "pr"}
	force := tool.PersistentFlags().BoolP("force", "f", false, "")
	tool.PersistentFlags().BoolP("verbose", "v", false, "")
	tool.PersistentFlags().StringP("repo", "r", "", "")
	for _, name := range []string{"list", "close", "merge"} {
		pr.AddCommand(&cobra.Command{Use: name, Run: func(*cobra.Command, []string) {
			if *force || name == "merge" || name != "list" && effect.Verb == argv.Inspect || !has([]policy.Effect{effect}, "", "pr", name) && len(effect.Target.Segments) < 3 {
				t.Errorf("%q runs pr %s, forced: %v, but was judged as %v", args, name, *force, effect)
			}
		}})
	}
	tool.AddCommand(pr)
	tool.SetArgs(args)
	tool.SetOut(io.Discard)
	tool.SetErr(io.Discard)
	tool.SetHelpFunc(func(*cobra.Command, []string) {})
	_ = tool.Execute() // then nothing has run
}

func checkExec(t *testing.T, words []string) {
	line := argv.Quote(words)
	if again, err := argv.Split(line); err != nil || !slices.Equal(again, words) {
		t.Errorf("%q is recorded as %s, which reads as %q (%v)", words, line, again, err)
	}
	if shell, ok := shellWords(line); ok && !slices.Equal(shell, words) {
		t.Errorf("%q is shown as %s, which a shell reads as %q", words, line, shell)
	}
	if masked := argv.Mask(words); len(masked) != len(words) || masked[0] != words[0] {
		t.Errorf("%q is masked as %q", words, masked)
	}
	command := argv.ExecCommand{Programs: []argv.ExecProgram{{Path: "/bin/busybox", Called: "/bin/sh", Args: words}}, ExecSetting: argv.ExecSetting{Dir: "/work"}}
	action := command.Action()
	if action.Problem != nil || !has(action.Effects, argv.Exec, "bin", "busybox") {
		t.Errorf("%q has the effects %v (%v)", words, action.Effects, action.Problem)
	}
	readFacts(t, action.Effects, argv.ExecVocabulary)
}

// shellWords reports false for a line that the library cannot hold byte for byte.
func shellWords(line string) ([]string, bool) {
	var words []*syntax.Word
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(line)) {
		if err != nil {
			return nil, false
		}
		words = append(words, word)
	}
	fields, err := expand.Fields(&expand.Config{}, words...)
	return fields, err == nil && !strings.ContainsAny(line, "\x00\r")
}

func checkFilePath(t *testing.T, raw, other string) {
	clean, err := files.Clean(raw)
	if err != nil {
		return
	}
	if !filepath.IsLocal(clean) || path.Join("/root", raw) != path.Join("/root", clean) {
		t.Errorf("%q is cleaned to %q", raw, clean)
	}
	if composed, decomposed := files.Target(norm.NFC.String(clean)), files.Target(norm.NFD.String(clean)); !composed.Equal(decomposed) {
		t.Errorf("%q is judged as %q or as %q, by how its accents are written", raw, composed, decomposed)
	}
	below, err := files.Clean(other)
	if _, glob, globErr := files.SplitGlob(clean); err == nil && globErr == nil && len(glob) < 8 && len(below) < 40 {
		if got, _ := glob.Match(below); got != matches(glob, strings.Split(below, "/")) {
			t.Errorf("%q matches %q: %v", glob, below, got)
		}
	}
}

// matches tries every way.
func matches(glob, names []string) bool {
	switch {
	case len(glob) == 0:
		return len(names) == 0
	case glob[0] == "**":
		return matches(glob[1:], names) || len(names) > 0 && matches(glob, names[1:])
	case len(names) == 0:
		return false
	}
	ok, _ := path.Match(glob[0], names[0])
	return ok && matches(glob[1:], names[1:])
}
