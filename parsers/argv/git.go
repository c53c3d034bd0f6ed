// Package argv reads command lines as effects: those of git, of an operator's
// tools, and of any program that an agent starts. It does no I/O.
package argv

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/policy"
)

const (
	maxArguments     = 4096
	maxArgumentBytes = 120 << 10 // all together; Linux takes 128 KiB in one
)

// A GitCommand is a git command line of which every part is known to be allowed.
type GitCommand struct {
	// Name is the subcommand, which may be two words, as in "stash pop".
	Name  string
	Verb  policy.Verb
	Flags GitFlags

	// Operands come before any --, and Paths after it. No operand but a lone -
	// starts with a dash.
	Operands, Paths []string
	Dashes          bool
}

// ParseGit reads what follows the word git. Its error says what to try instead.
func ParseGit(args []string) (*GitCommand, error) {
	if err := checkArguments(args); err != nil {
		return nil, err
	}
	for len(args) > 0 && slices.Contains([]string{"--no-pager", "-P", "--no-optional-locks"}, args[0]) {
		args = args[1:]
	}
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return nil, errors.New("the subcommand comes first, as in status or log; git's own options, such as -c and -C, are not allowed")
	}
	name, args := gitSubcommand(args[0], args[1:])
	at := slices.IndexFunc(gitGrammars, func(g gitGrammar) bool { return g.name == name })
	if at < 0 {
		return nil, unknownSubcommand(name)
	}
	c := &GitCommand{Name: name, Verb: gitGrammars[at].verb}
	if err := c.read(strings.Fields(gitGrammars[at].flags), args); err != nil {
		return nil, err
	}
	if c.onlyLists() {
		c.Verb = GitRead
	}
	return c, c.check()
}

func checkArguments(args []string) error {
	size := 0
	for _, arg := range args {
		if size += len(arg); strings.ContainsRune(arg, 0) {
			return errors.New("an argument holds a NUL byte; remove it")
		}
	}
	if len(args) > maxArguments || size > maxArgumentBytes {
		return fmt.Errorf("a command takes at most %d arguments and %d KiB; split it up", maxArguments, maxArgumentBytes>>10)
	}
	return nil
}

// gitSubcommand takes the second word of a subcommand that has one, or supplies it.
func gitSubcommand(name string, args []string) (string, []string) {
	var usual string
	switch name {
	case "stash":
		usual = " push"
	case "submodule":
		usual = " status"
	case "reflog":
		if len(args) == 0 || !slices.Contains([]string{"show", "expire", "delete", "exists", "drop", "write"}, args[0]) {
			return "reflog show", args
		}
	case "remote", "worktree":
	default:
		return name, args
	}
	switch {
	case len(args) == 0 || strings.HasPrefix(args[0], "-"):
		return name + usual, args
	case name == "remote" && args[0] == "rm":
		return "remote remove", args[1:]
	}
	return name + " " + args[0], args[1:]
}

func unknownSubcommand(name string) error {
	instead := gitInstead(name)
	if instead == "" {
		var names []string
		for _, g := range gitGrammars {
			names = append(names, g.name)
		}
		instead = "use one of " + strings.Join(names, ", ")
	}
	return fmt.Errorf("git %.40q is not allowed; %s", name, instead)
}

// onlyLists reports whether a subcommand that can change things is only asked to show them.
func (c *GitCommand) onlyLists() bool {
	has := c.Flags.Has
	filtered := has("-l --list --contains --no-contains --merged --no-merged --points-at")
	switch c.Name {
	case "branch":
		return !has("-d --delete -D -m --move -M -c --copy -C -u --set-upstream-to --unset-upstream") && (filtered || len(c.Operands) == 0)
	case "tag":
		return !has("-d --delete") && (filtered || has("-n") || len(c.Operands) == 0)
	case "clean":
		return has("-n --dry-run")
	}
	return false
}

// readableSettings are all that `config` may be asked for. Others can hold secrets.
const readableSettings = "user.name user.email init.defaultbranch pull.rebase pull.ff push.default core.autocrlf remote.origin.url"

// check refuses the values and operands that would make an allowed flag do more.
func (c *GitCommand) check() error {
	for _, flag := range c.Flags {
		switch {
		case (c.Name == "commit" || c.Name == "tag") && flag.in("-F --file") && flag.Value != "-":
			return errors.New("the message cannot come from a file; give it with -m, or on standard input with -F -")
		case flag.in("-X --strategy-option") && c.Name != "clean" && !isWordOf(flag.Value, "ours theirs patience ignore-space-change ignore-all-space"):
			return errors.New("-X takes only ours, theirs, patience, ignore-space-change or ignore-all-space")
		case flag.in("--format --sort") && (strings.Contains(flag.Value, "(raw") || strings.Contains(flag.Value, "*raw")):
			return errors.New("%(raw) could print any object; use show")
		}
	}
	takesPaths := isWordOf(c.Name, "status diff log show blame grep shortlog rev-list ls-files ls-tree check-ignore add rm mv commit checkout restore reset clean") ||
		c.Name == "stash push" || strings.HasPrefix(c.Name, "submodule ")
	switch {
	case c.Dashes && !takesPaths:
		return fmt.Errorf("git %s takes no paths; remove the --", c.Name)
	case c.Name == "config" && (len(c.Operands) != 1 || !isWordOf(strings.ToLower(c.Operands[0]), readableSettings)):
		return errors.New("settings cannot be changed, and only these can be read: " + readableSettings + "; to set an author, use commit --author")
	case c.Name == "symbolic-ref" && len(c.Operands) != 1:
		return errors.New("symbolic-ref only reads; give it one name, or use switch")
	case c.Name == "remote" && len(c.Operands) > 0:
		return errors.New("put the second word first, as in remote show origin")
	case c.Name == "merge" && len(c.Operands) > 1:
		return errors.New("merge one branch at a time")
	case c.Name == "rebase" && c.Flags.Has("-i --interactive") && !c.Flags.Has("--autosquash"):
		return errors.New("there is no editor for rebase -i; use commit --fixup and rebase -i --autosquash, or reset --soft and commit")
	case c.Name == "rev-parse" && slices.ContainsFunc(c.Operands, func(rev string) bool { return strings.Contains(rev, ":") }):
		return errors.New("the ids of files are of no use here; read a file with show COMMIT:PATH")
	}
	return nil
}

func isWordOf(word, list string) bool {
	for each := range strings.FieldsSeq(list) {
		if each == word {
			return true
		}
	}
	return false
}

// Words returns the subcommand and its flags, each flag as one word.
func (c *GitCommand) Words() []string { return append(strings.Fields(c.Name), c.Flags.Words()...) }

// Args is the whole command line, rebuilt. Reading it gives the same command.
func (c *GitCommand) Args() []string {
	args := append(c.Words(), c.Operands...)
	if c.Dashes {
		args = append(append(args, "--"), c.Paths...)
	}
	return args
}

// Selectors returns the flags of a log that choose its commits. A search by content
// is left out, and then so is any limit, so that the choice never depends on what a file holds.
func (c *GitCommand) Selectors() GitFlags {
	without := strings.NewReplacer("=", "", "?", "").Replace(diffFormats) + "--oneline --pretty --format"
	if c.Flags.Has("-S -G") {
		without += " -S -G --pickaxe-regex --pickaxe-all --diff-filter -# -n --max-count --skip"
	}
	return c.Flags.Without(without)
}

// PrintsContent reports whether a log tells anything about what files hold.
func (c *GitCommand) PrintsContent() bool {
	return c.Flags.Has("-p -u --patch --patch-with-stat --check --binary -U --unified -W --function-context --word-diff --word-diff-regex " +
		"--color-words -S -G -m -c --cc")
}
