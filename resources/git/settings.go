package git

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/resources/process"
)

// fixedSettings override the owner's. They switch off each way that git has to
// start a program or go into a submodule, and each default that would have a
// command touch more than its arguments say.
const fixedSettings = `
	core.hookspath=/dev/null core.fsmonitor=false core.alternaterefscommand=true core.protecthfs=true core.protectntfs=true
	core.warnambiguousrefs=true gc.auto=0 maintenance.auto=false help.autocorrect=0 rerere.enabled=false color.ui=false
	commit.gpgsign=false tag.gpgsign=false tag.forcesignannotated=false push.gpgsign=false log.showsignature=false
	gpg.program=false gpg.openpgp.program=false gpg.x509.program=false gpg.ssh.program=false
	commit.template=/dev/null commit.verbose=false grep.fallbacktonoindex=false
	submodule.recurse=false fetch.recursesubmodules=no push.recursesubmodules=no status.submodulesummary=false diff.submodule=short
	diff.autorefreshindex=true diff.orderfile=/dev/null diff.ignoresubmodules=dirty log.follow=false log.diffmerges=separate
	pull.twohead=ort pull.octopus=ort merge.directoryrenames=false merge.autostash=false push.followtags=false
	rebase.backend=merge rebase.autostash=false rebase.updaterefs=false rebase.rebasemerges=false rebase.instructionformat=%s`

// A setting's key is as git lists it: in lower case, but for its middle part.
type setting struct{ key, value, file string }

// parts splits a key such as filter.lfs.clean.
func (s setting) parts() (section, middle, name string) {
	section, rest, _ := strings.Cut(s.key, ".")
	if at := strings.LastIndex(rest, "."); at >= 0 {
		return section, rest[:at], rest[at+1:]
	}
	return section, "", rest
}

type settings []setting

func (all settings) value(key string) string {
	for _, s := range slices.Backward(all) {
		if s.key == key {
			return s.value
		}
	}
	return ""
}

func isTrue(value string) bool {
	return value != "" && !slices.Contains(list("false", "no", "off", "0"), strings.ToLower(value))
}

// withoutLogins hides the user and password of each URL in the configuration.
func (all settings) withoutLogins(output []byte) []byte {
	for _, s := range all {
		for _, text := range list(s.key, s.value) {
			scheme, rest, _ := strings.Cut(text, "://")
			host, _, _ := strings.Cut(rest, "/")
			if at := strings.LastIndex(host, "@"); at > 0 && (!strings.HasSuffix(scheme, "ssh") || strings.Contains(host[:at], ":")) {
				output = bytes.ReplaceAll(output, []byte("://"+host[:at+1]), []byte("://"+credentials.Redacted+"@"))
			}
		}
	}
	return output
}

// configure finds git, and reads the owner's settings to override those that name programs.
func (r *repository) configure() {
	folders := process.SearchPath(r.root.Path)
	program, err := process.Find("git", folders)
	if err != nil {
		r.fail(err)
	}
	r.program = program
	r.env = append(process.Inherit("HOME", "XDG_CONFIG_HOME", "TZ", "TMPDIR", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"),
		"PATH="+strings.Join(folders, ":"), "LC_ALL=C.UTF-8", "GIT_DIR="+r.gitDir, "GIT_WORK_TREE="+r.dir,
		"GIT_EDITOR=:", "GIT_SEQUENCE_EDITOR=:", "GIT_PAGER=cat", "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=none",
		"GIT_NO_REPLACE_OBJECTS=1", "GIT_OPTIONAL_LOCKS=0",
		// With a clock that stands still, "5 seconds ago" is the same commit when it is checked and when it is used.
		fmt.Sprint("GIT_TEST_DATE_NOW=", time.Now().Unix()))
	for pair := range strings.FieldsSeq(fixedSettings) {
		key, value, _ := strings.Cut(pair, "=")
		r.override(key, value)
	}
	r.settings = r.readSettings(r.gitDir)
	r.disarm(r.settings)
	if r.settings.value("user.email") == "" && r.call != nil {
		r.override("user.name", r.call.Agent)
		r.override("user.email", r.call.Agent+"@wirelatch.invalid")
	}
}

func (r *repository) override(key, value string) {
	r.overrides = append(r.overrides, setting{key: key, value: value})
}

// readSettings leaves out the overrides, once it has seen that git takes them.
func (r *repository) readSettings(gitDir string) (all settings) {
	fields, overridden := r.names("--git-dir="+gitDir, "config", "--list", "--show-origin", "-z"), false
	for pair := range slices.Chunk(fields[:len(fields)&^1], 2) {
		file, inFile := strings.CutPrefix(pair[0], "file:")
		key, value, hasValue := strings.Cut(pair[1], "\n")
		if !hasValue {
			value = "true"
		}
		if overridden = overridden || !inFile; inFile {
			all = append(all, setting{key, value, expand(file, r.dir)})
		}
	}
	if !overridden {
		r.fail(errors.New("git is older than 2.33, and cannot be run safely; ask the operator to upgrade it"))
	}
	return all
}

// disarm overrides the settings whose middle part is a name of the owner's choosing.
func (r *repository) disarm(all settings) {
	for _, s := range all {
		section, middle, name := s.parts()
		prefix := section + "." + middle + "."
		switch section + "." + name {
		case "filter.clean", "filter.smudge", "filter.process", "filter.required":
			// Storing a file unfiltered could publish what git-crypt would have encrypted.
			// A submodule's files are only looked at.
			own := slices.ContainsFunc(r.settings, func(s setting) bool { return strings.HasPrefix(s.key, prefix) })
			r.override(prefix+"required", strconv.FormatBool(r.writes && own))
			if name != "required" {
				r.override(s.key, "")
			}
		case "merge.driver", "diff.command":
			r.override(s.key, "false")
		case "diff.textconv":
			r.override(s.key, "cat")
		case "trailer.cmd", "trailer.command", "hook.command":
			r.override(s.key, "true")
		case "branch.mergeoptions":
			r.override(s.key, "")
		case "remote.mirror":
			r.override(s.key, "false")
		}
	}
}

// disarmSubmodules does the same for each repository that git would look into.
func (r *repository) disarmSubmodules(dir string, index []indexEntry) {
	for _, entry := range index {
		if entry.mode != gitlinkMode {
			continue
		}
		inner := filepath.Join(dir, entry.path)
		if gitDir := gitDirOf(inner); gitDir != "" && forbidden.Real(inner) == inner {
			r.disarm(r.readSettings(gitDir))
			r.disarmSubmodules(inner, r.readIndex("-C", inner, "--git-dir="+gitDir, "--work-tree="+inner))
		}
	}
}
