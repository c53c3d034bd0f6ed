package run

import (
	"crypto/sha256"
	"path/filepath"
	"slices"
	"strings"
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
