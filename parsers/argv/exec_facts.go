package argv

import (
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/wirelatch/wirelatch/policy"
)

type execFacts struct {
	name string
	args []string
	*ExecSetting

	// examined, unless it is nil, is set once a fact is read that the target does not settle.
	examined *atomic.Bool
}

func (f *execFacts) Fact(name string) (policy.Value, error) {
	if f.examined != nil && name != "exec.name" {
		f.examined.Store(true)
	}
	return execFactTable.Read(f, name)
}

var execFactTable = policy.FactTable[*execFacts]{
	{Name: "exec.name", Type: policy.TypeString, Doc: "The last part of the effect's target, such as `rm`.",
		Read: func(f *execFacts) (policy.Value, error) { return policy.String(f.name), nil }},
	{Name: "exec.args", Type: policy.TypeList, Doc: "The arguments, without the program's own name.",
		Read: func(f *execFacts) (policy.Value, error) { return policy.Strings(f.args), nil }},
	{Name: "exec.line", Type: policy.TypeString, Doc: "The arguments, with a space between each two.",
		Read: func(f *execFacts) (policy.Value, error) { return policy.String(strings.Join(f.args, " ")), nil }},
	{Name: "exec.flags", Type: policy.TypeList, Doc: "The options before any `--`, without `=value`. `-rf` gives `-rf`, `-r` and `-f`.",
		Read: func(f *execFacts) (policy.Value, error) { return policy.Strings(f.flags()), nil }},
	{Name: "exec.operands", Type: policy.TypeList, Doc: "The arguments that are not options. The value in `-C dir` is one.",
		Read: func(f *execFacts) (policy.Value, error) { return policy.Strings(f.operands()), nil }},
	{Name: "exec.subcommand", Type: policy.TypeString, Doc: "The first operand, or an empty string.",
		Read: func(f *execFacts) (policy.Value, error) { return policy.String(append(f.operands(), "")[0]), nil }},
	{Name: "exec.paths", Type: policy.TypeList, Doc: "Each operand as an absolute path. Links are not followed.",
		Read: func(f *execFacts) (policy.Value, error) { return policy.Strings(f.paths()), nil }},
	{Name: "exec.places", Type: policy.TypeList, Doc: "Where those paths lie, each once: `system`, `home`, `project`, `inside`, `temp` or `outside`.",
		Read: func(f *execFacts) (policy.Value, error) { return policy.Strings(f.places()), nil }},
	{Name: "exec.dir", Type: policy.TypeString, Doc: "The working folder.",
		Read: func(f *execFacts) (policy.Value, error) { return policy.String(f.Dir), nil }},
	{Name: "exec.parents", Type: policy.TypeList, Doc: "The real paths of the program that asks and of its ancestors, nearest first.",
		Read: func(f *execFacts) (policy.Value, error) { return policy.Strings(f.Parents), nil }},
	{Name: "exec.parent_names", Type: policy.TypeList, Doc: "The last part of each of those, such as `make`.",
		Read: func(f *execFacts) (policy.Value, error) { return policy.Strings(f.parentNames()), nil }},
	{Name: "exec.traced", Type: policy.TypeBool, Doc: "Whether a debugger controls the process.",
		Read: func(f *execFacts) (policy.Value, error) { return policy.Bool(f.Traced), nil }},
}

func execIsOption(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

func (f *execFacts) flags() (flags []string) {
	seen := map[string]bool{}
	add := func(flag string) {
		if !seen[flag] {
			seen[flag], flags = true, append(flags, flag)
		}
	}
	for _, arg := range f.args {
		if arg == "--" {
			break
		}
		if !execIsOption(arg) {
			continue
		}
		name, _, _ := strings.Cut(arg, "=")
		if add(name); !strings.HasPrefix(name, "--") {
			for i := 1; i < len(name); i++ {
				add("-" + name[i:i+1])
			}
		}
	}
	return flags
}

func (f *execFacts) operands() (operands []string) {
	for i, arg := range f.args {
		if arg == "--" {
			return append(operands, f.args[i+1:]...)
		}
		if !execIsOption(arg) {
			operands = append(operands, arg)
		}
	}
	return operands
}

func (f *execFacts) paths() (paths []string) {
	for _, operand := range f.operands() {
		if operand != "" {
			paths = append(paths, execAbsolute(f.Dir, operand))
		}
	}
	return paths
}

func (f *execFacts) places() (places []string) {
	for _, operand := range f.operands() {
		if place := f.placeOf(execAbsolute(f.Dir, operand)); operand != "" && !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	return places
}

func (f *execFacts) parentNames() []string {
	names := make([]string, len(f.Parents))
	for i, parent := range f.Parents {
		names[i] = path.Base(parent)
	}
	return names
}

func (s *ExecSetting) placeOf(file string) string {
	switch {
	case file == "/":
		return "system"
	case execWithin(s.Home, file):
		return "home"
	case execWithin(s.Project, file):
		return "project"
	case path.Dir(file) == "/":
		return "system"
	case execWithin(file, s.Project) && !execWithin(s.Home, s.Project):
		return "inside"
	case !execWithin(file, s.Home) && (execWithin(file, "/tmp") || execWithin(file, "/var/tmp") || execWithin(file, "/dev/shm")):
		return "temp"
	}
	return "outside"
}

// execWithin reports whether file is the folder, or below it.
func execWithin(file, folder string) bool {
	rest, ok := strings.CutPrefix(file, folder)
	return ok && folder != "" && (rest == "" || rest[0] == '/' || folder == "/")
}

func execAbsolute(dir, file string) string {
	if path.IsAbs(file) {
		return path.Clean(file)
	}
	return path.Join(dir, file)
}
