// Package setup adds the MCP server, the skills and the hook to the programs that
// agents run in. It keeps their other settings byte for byte, changes nothing
// when run again, and puts the token in none of their files.
package setup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/agent/skills"
	"github.com/wirelatch/wirelatch/internal/atomicfile"
)

// Options say what to set up.
type Options struct {
	Home    string
	Program string   // the path of wirelatch
	Hosts   []string // none means all that are installed
	Hook    bool
	DryRun  bool

	// Login and Skills are nil when the environment names no gateway.
	Login  *client.Login
	Skills []skills.Page
}

// StateDir is where an agent's side keeps what is secret. Unlike ~/.config, it is
// not a place that people keep in git.
func StateDir(home string) string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "wirelatch", "agent")
}

// WriteSecret puts a file in [StateDir], where only this user can read it and git ignores it.
func WriteSecret(path string, content []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := errors.Join(os.Chmod(dir, 0o700), os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)); err != nil { //nolint:gosec // a folder
		return err
	}
	return atomicfile.Write(path, content, 0o600)
}

func (o *Options) loginPath() string { return filepath.Join(StateDir(o.Home), "login.json") }

func (o *Options) args(command ...string) []string { return append(command, "--login", o.loginPath()) }

type run struct {
	*Options
	changed []string
}

// Run returns a report for a person. A host that fails does not stop the others.
func Run(options Options) (string, error) {
	chosen, err := choose(hosts(options.Home), options.Hosts)
	if err != nil {
		return "", err
	}
	var (
		report   strings.Builder
		problems []error
		verb     = map[bool]string{false: "updated", true: "would update"}[options.DryRun]
	)
	step := func(name string, do func(*run) error) {
		r := &run{Options: &options}
		if err := do(r); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		} else if r.changed == nil {
			fmt.Fprintf(&report, "%s: up to date\n", name)
		}
		for _, path := range r.changed {
			fmt.Fprintf(&report, "%s: %s %s\n", name, verb, path)
		}
	}
	if options.Login != nil {
		step("login", (*run).saveLogin)
	}
	for _, h := range chosen {
		step(h.name, h.setUp)
	}
	return report.String(), errors.Join(problems...)
}

func choose(all []host, names []string) (chosen []host, err error) {
	var known []string
	for _, h := range all {
		known = append(known, h.name)
		if _, missing := os.Stat(h.dir); slices.Contains(names, h.name) || (len(names) == 0 && missing == nil) {
			chosen = append(chosen, h)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("cannot set up %q; name one of %s", name, strings.Join(known, ", "))
		}
	}
	if chosen == nil {
		return nil, fmt.Errorf("found none of %s; start yours once, or name it", strings.Join(known, ", "))
	}
	return chosen, nil
}

func (h host) setUp(r *run) error {
	if err := r.edit(h.settings, func(text []byte) ([]byte, error) { return h.addServer(r.Options, text) }); err != nil {
		return err
	}
	if r.Hook && h.addHook != nil {
		if err := h.addHook(r, h); err != nil {
			return err
		}
	}
	if !h.skills || r.Skills == nil {
		return nil
	}
	changed, err := skills.Write(filepath.Join(h.dir, "skills"), r.Skills, r.DryRun)
	r.changed = append(r.changed, changed...)
	return err
}

func (r *run) saveLogin() error {
	path, content := r.loginPath(), append(encode(r.Login), '\n')
	if old, _ := os.ReadFile(path); bytes.Equal(old, content) {
		return nil
	}
	if r.changed = append(r.changed, path); r.DryRun {
		return nil
	}
	return WriteSecret(path, content)
}

func (r *run) write(path string, content []byte) error {
	return r.edit(path, func([]byte) ([]byte, error) { return content, nil })
}

// edit follows a link, as settings are often links into a folder of dotfiles.
func (r *run) edit(path string, change func([]byte) ([]byte, error)) error {
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	missing := err != nil
	text, err := change(slices.Clone(old))
	if err != nil {
		return fmt.Errorf("%s: %w. The file is unchanged; correct it and run this again", path, err)
	}
	if bytes.Equal(old, text) {
		return nil
	}
	switch {
	case r.DryRun:
	case missing: // its program will add secrets of its own
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			err = os.WriteFile(path, text, 0o600)
		}
	default:
		var target string
		if target, err = filepath.EvalSymlinks(path); err == nil {
			err = atomicfile.Replace(target, text)
		}
	}
	if err == nil && !slices.Contains(r.changed, path) {
		r.changed = append(r.changed, path)
	}
	return err
}

// Learn asks the gateway for the login and the skills, which also proves the token.
func (o *Options) Learn(ctx context.Context, c *client.Client) error {
	outline, err := c.Outline(ctx)
	if err != nil {
		return err
	}
	o.Login = new(c.Login(outline))
	o.Skills, err = skills.Pages(ctx, c, outline)
	return err
}
