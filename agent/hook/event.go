package hook

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/internal/lazy"
)

// The hosts.
const (
	ClaudeCode = "claude-code"
	OpenClaw   = "openclaw"
)

type toolKind int

const (
	writesFile toolKind = iota + 1
	appliesPatch
	runsCommand
)

// A format is how a host describes a tool call.
type format struct {
	name, input string
	tools       map[string]toolKind
}

func formatOf(host string) format {
	return map[string]format{
		ClaudeCode: {"tool_name", "tool_input", map[string]toolKind{
			"Write": writesFile, "Edit": writesFile, "MultiEdit": writesFile, "NotebookEdit": writesFile, "Bash": runsCommand, "Monitor": runsCommand,
		}},
		OpenClaw: {"toolName", "params", map[string]toolKind{"write": writesFile, "edit": writesFile, "apply_patch": appliesPatch, "exec": runsCommand}},
	}[host]
}

// Tools are those of the host's tools that the hook judges.
func Tools(host string) []string { return slices.Sorted(maps.Keys(formatOf(host).tools)) }

// An object is read by exact names, as the hosts read it; a struct would ignore case.
type object map[string]json.RawMessage

func (o object) text(name string) (text string) {
	_ = json.Unmarshal(o[name], &text) // what is not text counts as missing
	return text
}

// An event is a tool call that is about to be made.
type event struct {
	tool  string
	kind  toolKind
	input object
	dir   string
}

func readEvent(host string, text []byte) (event, error) {
	var (
		whole object
		e     event
		f     = formatOf(host)
	)
	if json.Unmarshal(text, &whole) != nil || whole.text(f.name) == "" {
		return e, fmt.Errorf("its input is not a tool call of %s, which is JSON with %s and %s; run `wirelatch setup --hook` again", host, f.name, f.input)
	}
	e.tool, e.dir = whole.text(f.name), whole.text("cwd")
	e.kind = f.tools[e.tool]
	_ = json.Unmarshal(whole[f.input], &e.input) // then it lacks what its kind needs
	return e, nil
}

var patchedFile = lazy.Regexp(`(?m)^[\s\pZ\x{feff}]*\*\*\* (?:Add File|Update File|Delete File|Move to): (.*)$`)

// paths returns where each write of the call would land.
func (e event) paths() (paths []string, _ error) {
	var named []string
	for _, name := range []string{"file_path", "notebook_path", "path", "filePath", "file"} {
		if path := e.input.text(name); path != "" && e.kind == writesFile {
			named = append(named, path)
		}
	}
	if e.kind == appliesPatch {
		for _, match := range patchedFile().FindAllStringSubmatch(e.input.text("input"), -1) {
			named = append(named, strings.TrimSpace(match[1]))
		}
	}
	if named == nil {
		return nil, fmt.Errorf("this call of %s names no file; give its path", e.tool)
	}
	for _, path := range named {
		path, err := e.absolute(path)
		if err == nil {
			path, err = resolve(path)
		}
		if err != nil {
			return nil, err
		}
		if !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// absolute refuses the spellings that hosts tidy up in ways of their own.
func (e event) absolute(path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok && homeOnly("HOME") != "" {
		path = homeOnly("HOME") + "/" + rest
	}
	plain := path == strings.TrimSpace(path) && !strings.HasPrefix(path, "@") && !strings.HasPrefix(path, "~") && !strings.HasPrefix(path, "file:")
	if !plain || !filepath.IsAbs(within(e.dir, path)) {
		return "", fmt.Errorf("cannot tell where %.200q is; give an absolute path", path)
	}
	// After a link, .. leads one way for the system and another for a host that cleans the path first.
	if slices.Contains(strings.Split(path, "/"), "..") {
		return "", fmt.Errorf("%.200q has .. in it; give an absolute path without", path)
	}
	return filepath.Clean(within(e.dir, path)), nil
}

// resolve follows the links in a path whose end may not exist yet.
func resolve(path string) (string, error) {
	target, err := filepath.EvalSymlinks(path)
	if err == nil {
		return target, nil
	}
	if _, missing := os.Lstat(path); !errors.Is(missing, fs.ErrNotExist) {
		return "", fmt.Errorf("cannot tell where %.200q leads: %w; give the file's real path", path, err)
	}
	parent, err := resolve(filepath.Dir(path))
	return filepath.Join(parent, filepath.Base(path)), err
}

// change shows the whole call to an approver, with its texts as they would be written.
func (e event) change() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(e.input)) {
		value := string(e.input[name])
		if strings.HasPrefix(value, `"`) {
			value = e.input.text(name)
		}
		fmt.Fprintf(&text, "%s:\n    %s\n", name, strings.ReplaceAll(value, "\n", "\n    "))
	}
	return text.String()
}

func homeOnly(name string) string {
	if name == "HOME" {
		return os.Getenv(name)
	}
	return ""
}
