package run

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/wirelatch/wirelatch/internal/gitsweep"
	"github.com/wirelatch/wirelatch/internal/sandbox"
)

// startupFiles make the user's own tools run commands on opening a folder. They
// cannot be frozen: they do not exist yet, or git must be able to check them out.
const startupFiles = `.envrc .mcp.json .claude/settings.json .claude/settings.local.json .codex/config.toml .gemini/settings.json .cursor/mcp.json
	.vscode/tasks.json .vscode/settings.json .vscode/mcp.json .devcontainer/devcontainer.json .pre-commit-config.yaml .gitmodules
	.git/config.worktree .git/rebase-merge/git-rebase-todo wirelatch.hcl`

// A survey is the state of a folder's startup files before the command.
type survey struct {
	dir, repository string
	digests         map[string][sha256.Size]byte
}

func noteStartupFiles(dir string) survey {
	s := survey{dir: dir, repository: repositoryOf(dir), digests: map[string][sha256.Size]byte{}}
	names := strings.Fields(startupFiles)
	if s.repository != dir { // and so these are not frozen
		names = append(names, ".git", ".git/config")
	}
	for _, name := range names {
		s.digests[name] = s.digest(name)
	}
	return s
}

func (s survey) digest(name string) [sha256.Size]byte {
	return sha256.Sum256([]byte(readSmall(filepath.Join(s.dir, name))))
}

func (s survey) report(options Options) {
	var changed []string
	for name, before := range s.digests {
		if s.digest(name) != before {
			changed = append(changed, name)
		}
	}
	if slices.Sort(changed); changed != nil {
		options.notify("changed during the run, and able to make your own tools run commands: %s", strings.Join(changed, ", "))
	}
}

// surveyRepositories is for the git settings and hooks that no mount guards. Once the
// command has ended, sweep switches off what it has added to them.
func (l *layout) surveyRepositories(options Options) (sweep func() error) {
	where := gitsweep.Options{Guarded: slices.Clone(l.named), Unswept: resolved(filepath.Join(os.Getenv("HOME"), homesDir))}
	for _, path := range l.paths {
		switch path.Access {
		case sandbox.Writable:
			where.Folders = append(where.Folders, resolved(path.Name))
		case sandbox.Frozen:
			if _, err := os.Lstat(path.Name); err == nil {
				where.Guarded = append(where.Guarded, path.Name)
			}
		}
	}
	finish := gitsweep.Begin(where)
	return func() error {
		const mostNotes = 20
		unheeded := make(chan os.Signal, 1) // a second Ctrl-C must not leave a hook behind
		signal.Notify(unheeded, syscall.SIGINT, syscall.SIGHUP, syscall.SIGTERM)
		defer signal.Stop(unheeded)
		slow := time.AfterFunc(3*time.Second, func() { options.notify("still looking through the writable folders for new git hooks and settings") })
		notes, err := finish()
		slow.Stop()
		if len(notes) > mostNotes {
			notes = append(notes[:mostNotes], fmt.Sprintf("did likewise to %d more files", len(notes)-mostNotes))
		}
		for _, note := range notes {
			options.notify("so that your own git runs nothing of the command's, %s", note)
		}
		if err != nil {
			return fmt.Errorf("the command may have left settings or hooks for your own git to run; look before you use git here: %.2000q", err.Error())
		}
		return nil
	}
}
