package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/parsers/argv"
	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	defaultToolTimeout = 30 * time.Second
	defaultToolOutput  = 64 << 10
	maxToolOutput      = 4 << 20
)

// Tool is what an endpoint of kind "tool" adds.
type Tool struct {
	argv.ToolGrammar
	Description string
	Examples    []string

	// Command is a program and its first arguments. It is empty if the endpoint
	// has a backend, which knows its own.
	Command []string
	Env     []string

	// Reads and Writes name the files endpoints that it sees, and Directory is
	// where among them it starts, as ENDPOINT/path.
	Reads, Writes []string
	Directory     string

	// Mounts are what else it needs to read, such as its libraries.
	Mounts []string

	Timeout   time.Duration
	MaxOutput int

	Network, Unsandboxed bool
}

func decodeTool(b *block, e *Endpoint) {
	if slices.Contains([]string{"register", "update", "remove", "list", "info", "test"}, e.Name) {
		b.fail(b.TypeRange, "`wirelatch tool %s` is a command of its own; give the tool another name", e.Name)
	}
	e.Vocabularies = []*policy.Vocabulary{argv.ToolVocabulary}
	e.Tool = &Tool{
		Command: b.command(), Description: b.text("description", ""), Examples: b.strings("examples"),
		ToolGrammar: argv.ToolGrammar{
			Subcommands: b.subcommands("subcommands"), DeniedSubcommands: b.subcommands("denied_subcommands"), ReadOnly: b.subcommands("read_only"),
			Flags: b.toolFlags("flags"), DeniedFlags: b.toolFlags("denied_flags"), RefuseMetacharacters: b.flag("refuse_metacharacters"),
		},
		Timeout: b.duration("timeout", defaultToolTimeout), MaxOutput: int(b.count("max_output", defaultToolOutput)),
		Reads: b.toolRoots("reads"), Writes: b.toolRoots("writes"), Directory: b.text("directory", ""),
		Network: b.flag("network"), Unsandboxed: b.flag("unsandboxed"),
	}
	for _, mount := range b.texts("mounts") {
		e.Tool.Mounts = append(e.Tool.Mounts, b.sharedPath(mount))
	}
	for _, variable := range b.texts("env") {
		if name, _, ok := strings.Cut(variable.Text, "="); !ok || name == "" {
			b.fail(variable.At, `a variable is written "NAME=value"`)
		}
		e.Tool.Env = append(e.Tool.Env, variable.Text)
	}
	if !b.backend(e, "command", "timeout", "max_output", "reads", "writes", "directory", "unsandboxed", "mounts", "env") {
		b.require("command", `["bc", "-l"], or backend = "NAME"`)
	}
	b.checkTool(e.Tool)
}

func (b *block) checkTool(tool *Tool) {
	if tool.Timeout == 0 {
		b.fail(b.at("timeout"), "a tool always has a timeout; give one above zero")
	}
	if tool.MaxOutput > maxToolOutput {
		b.fail(b.at("max_output"), "max_output is at most %d bytes; have the tool write more than that to a file", maxToolOutput)
	}
	if slices.ContainsFunc(tool.Reads, func(name string) bool { return slices.Contains(tool.Writes, name) }) {
		b.fail(b.at("reads"), "a tool also reads what it writes; name each endpoint in only one of the two")
	}
	if tool.Directory != "" {
		if name, _, err := files.Split(tool.Directory); err != nil || !slices.Contains(slices.Concat(tool.Reads, tool.Writes), name) {
			b.fail(b.at("directory"), `directory is in one of the endpoints of reads or writes, as in "work/app"`)
		}
	}
}

// command makes a path of the program, if it has a slash.
func (b *block) command() (words []string) {
	for i, word := range b.texts("command") {
		if i == 0 && strings.Contains(word.Text, "/") || strings.HasPrefix(word.Text, "~/") {
			word.Text = b.sharedPath(word)
		} else if i == 0 && strings.Contains(word.Text, " ") {
			b.fail(word.At, `no shell splits a command; give each word by itself, as in ["bc", "-l"]`)
		}
		words = append(words, word.Text)
	}
	return words
}

// sharedPath is absolute, and is not made one of [Config.OwnFiles].
func (b *block) sharedPath(text policy.Located) string {
	named := b.config.named
	path := b.absolute(text.Text, text.At)
	b.config.named = named
	return filepath.Clean(path)
}

func (b *block) subcommands(name string) (subcommands []string) {
	for _, text := range b.texts(name) {
		subcommand := strings.Join(strings.Fields(text.Text), "/")
		if err := argv.CheckSubcommand(subcommand); err != nil {
			b.fail(text.At, "%v", err)
		}
		subcommands = append(subcommands, subcommand)
	}
	return subcommands
}

func (b *block) toolFlags(name string) (flags []string) {
	for _, text := range b.texts(name) {
		if text.Text[0] != '-' || strings.Trim(text.Text, "-") == "" || strings.ContainsAny(text.Text, "= *") {
			b.fail(text.At, `a flag is written with its dashes and no value, as in "-l" or "--json"`)
		}
		flags = append(flags, text.Text)
	}
	return flags
}

// toolRoots reads references to files endpoints.
func (b *block) toolRoots(name string) (names []string) {
	for _, reference := range b.references(name, "endpoint") {
		switch root := b.config.Endpoints[reference.Text]; {
		case root == nil || root.Files == nil || root.Backend != "" || root.Files.OnAgent:
			b.fail(reference.At, `%s takes endpoints of kind "files" whose root is on this machine`, name)
		case name == "writes" && root.Files.ReadOnly:
			b.fail(reference.At, "endpoint %q is read_only; put it in reads", root.Name)
		}
		names = append(names, reference.Text)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// toolsLast orders endpoints so that a tool can refer to any other.
func toolsLast(blocks []*block) {
	rank := func(b *block) int {
		if len(b.Labels) > 0 && b.Labels[0] == "tool" {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(blocks, func(a, b *block) int { return rank(a) - rank(b) })
}

// ToolFiles lists the programs and scripts that tools name by a path.
func (c *Config) ToolFiles() (paths []string) {
	for _, endpoint := range c.Endpoints {
		if endpoint.Tool != nil {
			paths = append(paths, endpoint.Tool.Files()...)
		}
	}
	return paths
}

// Files lists the words of the command that are the paths of files.
func (t *Tool) Files() []string {
	return slices.DeleteFunc(slices.Clone(t.Command), func(word string) bool {
		info, err := os.Stat(word)
		return !filepath.IsAbs(word) || err != nil || !info.Mode().IsRegular()
	})
}
