package argv

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/policy"
)

// The verbs of a tool.
const (
	Inspect policy.Verb = "inspect"
	Run     policy.Verb = "run"
)

const (
	maxSubcommandWords = 3
	noSubcommand       = "-"
	metacharacters     = "|&;<>()$`\\\"'*?[]{}~#!\n\r"
)

// subcommands is the syntax of a tool's targets. A rule for pr also stands for
// pr/view, since nothing tells a second word of a subcommand from an operand.
var subcommands = &policy.Syntax{
	Parse: func(pattern string) (globs []policy.Glob, _ error) {
		if pattern == noSubcommand {
			return nil, nil
		}
		words := strings.Split(strings.TrimSuffix(pattern, "/**"), "/")
		for _, word := range words {
			glob, err := policy.ParseGlob(word)
			if err != nil || len(words) > maxSubcommandWords || !isSubcommandWord(strings.ReplaceAll(word, "*", "x")) {
				return nil, fmt.Errorf("a subcommand is up to %d words with / between them, as in pr/list", maxSubcommandWords)
			}
			globs = append(globs, glob)
		}
		return append(globs, policy.Deep), nil
	},
	Format: func(t policy.Target) string {
		if len(t.Segments) == 0 && !t.Open {
			return noSubcommand
		}
		t.Open = t.Open && len(t.Segments) == 0
		return t.Join("/")
	},
	Loose: true,
}

// ToolVocabulary is what rules can say about a tool.
var ToolVocabulary = &policy.Vocabulary{
	Name: "tool",
	Verbs: []policy.VerbSpec{
		{Verb: Inspect, Class: policy.Read, Syntax: subcommands, Doc: "Running a subcommand that is in the tool's read_only."},
		{Verb: Run, Class: policy.Write, Syntax: subcommands, Doc: "Running the tool in any other way."},
	},
	Facts: toolFacts.Specs(),
}

var toolFacts = policy.FactTable[toolArguments]{
	{Name: "tool.args", Type: policy.TypeList, Doc: "The agent's arguments.", Read: func(args toolArguments) (policy.Value, error) {
		return policy.Strings(args), nil
	}},
	{Name: "tool.flags", Type: policy.TypeList, Doc: "The arguments that start with a dash, without any =VALUE.", Read: func(args toolArguments) (policy.Value, error) {
		return policy.Strings(args.flags()), nil
	}},
}

type toolArguments []string

func (args toolArguments) Fact(name string) (policy.Value, error) { return toolFacts.Read(args, name) }

// flags does not stop at --, after which many tools hand flags on to another program.
func (args toolArguments) flags() (names []string) {
	for _, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(arg, "-") && arg != "-" && arg != "--" {
			names = append(names, name)
		}
	}
	return names
}

// A ToolGrammar is what a tool's operator lets it be given. A subcommand is
// written as in pr/list, and stands for those below it too; * stands for all.
type ToolGrammar struct {
	// Subcommands and Flags, unless nil, are the only ones allowed.
	Subcommands, Flags             []string
	DeniedSubcommands, DeniedFlags []string

	ReadOnly             []string
	RefuseMetacharacters bool
}

// CheckSubcommand reports why text cannot be in one of a grammar's lists of subcommands.
func CheckSubcommand(text string) error {
	if text != "*" && (strings.Contains(text, "*") || text == noSubcommand) {
		return errors.New("write a subcommand out, as in pr/list; it stands for those below it too")
	}
	_, err := subcommands.Parse(text)
	return err
}

func isSubcommandWord(arg string) bool {
	return arg != "" && len(arg) <= 64 && isLetter(rune(arg[0])) && !strings.ContainsFunc(arg, func(r rune) bool {
		return !isLetter(r) && !strings.ContainsRune("0123456789_:-", r)
	})
}

// Read returns the effect of running the tool with args. Its error says what to try instead.
func (g *ToolGrammar) Read(args []string) (policy.Effect, error) {
	if err := checkArguments(args); err != nil {
		return policy.Effect{}, err
	}
	count := 0
	for count < min(len(args), maxSubcommandWords) && isSubcommandWord(args[count]) {
		count++
	}
	words := args[:count]
	effect := policy.Effect{Verb: Run, Target: subcommands.Target(words...), Facts: toolArguments(args)}
	// In `pr --repo x merge`, a word after the flag may be more of the subcommand.
	effect.Target.Open = slices.ContainsFunc(args[count:], isSubcommandWord)
	within := func(subcommand string) bool {
		return subcommand == "*" || strings.HasPrefix(strings.Join(words, "/")+"/", subcommand+"/")
	}
	if slices.ContainsFunc(g.ReadOnly, within) {
		effect.Verb = Inspect
	}
	if g.Subcommands != nil && effect.Verb != Inspect && !slices.ContainsFunc(g.Subcommands, within) {
		return effect, fmt.Errorf("the arguments must start with one of these subcommands: %s", strings.ReplaceAll(strings.Join(slices.Concat(g.Subcommands, g.ReadOnly), ", "), "/", " "))
	}
	for _, denied := range g.DeniedSubcommands {
		if mayRun(strings.Split(denied, "/"), words, args[count:]) {
			return effect, fmt.Errorf("the subcommand %q is not allowed; use another, and put it before any flag", strings.ReplaceAll(denied, "/", " "))
		}
	}
	if g.RefuseMetacharacters && slices.ContainsFunc(args, func(arg string) bool { return strings.ContainsAny(arg, metacharacters) }) {
		return effect, fmt.Errorf("no argument may hold any of %q; leave them out, or send the text on standard input", metacharacters)
	}
	return effect, g.checkFlags(toolArguments(args).flags())
}

// mayRun reports whether the subcommand starts with words, and goes on somewhere in rest.
func mayRun(subcommand, words, rest []string) bool {
	for i, word := range subcommand {
		same := func(arg string) bool { return word == "*" || strings.EqualFold(arg, word) }
		if i < len(words) && !same(words[i]) || i >= len(words) && !slices.ContainsFunc(rest, same) {
			return false
		}
	}
	return true
}

func (g *ToolGrammar) checkFlags(flags []string) error {
	for _, flag := range flags {
		if slices.Contains(g.Flags, flag) && !slices.Contains(g.DeniedFlags, flag) {
			continue
		}
		for _, denied := range g.DeniedFlags {
			if maySpell(flag, denied) {
				return fmt.Errorf("%.40q is not allowed, since it can mean %s; leave it out", flag, denied)
			}
		}
		if g.Flags != nil && !g.allowsLetters(flag) {
			return fmt.Errorf("%.40q is not allowed; the flags are %s, and a short flag's value is a word of its own", flag, strings.Join(g.Flags, " "))
		}
	}
	return nil
}

// maySpell reports whether some common parser takes flag for denied: as one letter
// of several, as an abbreviation, or with another number of dashes.
func maySpell(flag, denied string) bool {
	name, deniedName := strings.TrimLeft(flag, "-"), strings.TrimLeft(denied, "-")
	long := strings.HasPrefix(flag, "--")
	if len(deniedName) == 1 {
		return name == deniedName || !long && strings.Contains(name, deniedName)
	}
	name, deniedName = strings.ToLower(strings.ReplaceAll(name, "_", "-")), strings.ToLower(strings.ReplaceAll(deniedName, "_", "-"))
	return (long || len(name) > 1) && strings.HasPrefix(deniedName, name)
}

// allowsLetters takes -la for -l -a, and -n5 for -n 5.
func (g *ToolGrammar) allowsLetters(flag string) bool {
	letters := strings.TrimRight(flag[1:], "0123456789")
	return letters != "" && !strings.ContainsFunc(letters, func(r rune) bool { return r == '-' || !slices.Contains(g.Flags, "-"+string(r)) })
}
