package run

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/internal/sandbox"
)

// These are all relative to the home folder.
const (
	// homesDir keeps what each agent writes in its home.
	homesDir = ".local/state/wirelatch/homes"

	// agentsOwn are what programs must write to. The user's own are never shared,
	// since unconfined programs run what they find in them, and histories hold secrets.
	agentsOwn = `.cache .local/state .npm .yarn/berry .local/share/pnpm/store .pnpm-store .bun/install/cache go/pkg .config/go/telemetry
		.cargo/registry .cargo/git .cargo/.package-cache .cargo/.package-cache-mutate .cargo/.global-cache .rustup/tmp .m2 .gradle .config/configstore
		.claude .claude.json .claude.json.backup .codex .gemini .cursor .aider .config/github-copilot .local/share/opencode .local/share/fish .local/share/atuin
		.bash_history .zsh_history .psql_history .mysql_history .python_history .node_repl_history .lesshst .viminfo .Xauthority .ICEauthority`

	// instructions are shown in an agent's own folders all the same.
	instructions = `.claude/CLAUDE.md .claude/agents .claude/commands .claude/skills .claude/local .codex/AGENTS.md .gemini/GEMINI.md`

	// shellFiles are where people export their secrets.
	shellFiles = `.profile .bashrc .bash_profile .bash_login .zshenv .zprofile .zshrc .config/fish/config.fish`
)

// addHome shows the user's home read-only and without its credentials, over a
// folder of the agent's own that takes whatever is new.
func (l *layout) addHome(agent, dir string, options Options) error {
	var homes []string
	if account, err := user.Current(); err == nil && account.HomeDir != "/" && filepath.IsAbs(account.HomeDir) {
		homes = append(homes, resolved(account.HomeDir))
	}
	home := os.Getenv("HOME")
	if !filepath.IsAbs(home) || resolved(home) == "/" {
		return fmt.Errorf("HOME is %q; set it to a folder of your own, below which the agent's settings are kept", home)
	}
	homes = slices.Compact(append(homes, resolved(home)))
	for _, home := range homes {
		if forbidden.Within(dir, home) && !slices.Contains(l.named, dir) {
			return fmt.Errorf("the working folder %s would make all of your home writable; start in a project's folder", dir)
		}
		for _, secret := range credentialsIn(home) {
			if resolved(secret) == dir && !slices.Contains(l.named, dir) {
				return fmt.Errorf("the working folder %s holds your credentials; start in a project's folder", dir)
			}
			l.add(sandbox.Omitted, secret)
		}
	}
	store := filepath.Join(home, homesDir, agent)
	if err := os.MkdirAll(store, 0o700); err != nil {
		options.notify("the command's home is empty, and will not be kept: %v", err)
		l.add(sandbox.Private, home)
		return nil
	}
	l.addRule(sandbox.Path{Name: home, Access: sandbox.ReadOnly, Store: resolved(store), Own: strings.Fields(agentsOwn)})
	for name := range strings.FieldsSeq(instructions) {
		if path := filepath.Join(resolved(home), name); exists(path) && !l.isWritable(path) {
			l.addRule(sandbox.Path{Name: path, Access: sandbox.ReadOnly, Optional: true})
		}
	}
	for name := range strings.FieldsSeq(shellFiles) {
		if path := filepath.Join(resolved(home), name); exists(path) && !l.isWritable(path) {
			// A login shell would otherwise lose the user's programs.
			l.addRule(sandbox.Path{Name: path, Access: sandbox.Replaced, Text: "export PATH=" + agentenv.ShellWord(os.Getenv("PATH")) + "\n"})
		}
	}
	return nil
}

func credentialsIn(home string) (paths []string) {
	for _, name := range append(forbidden.Stores(), ".config/wirelatch", filepath.Dir(homesDir), ".env") {
		paths = append(paths, filepath.Join(home, name))
		for usual, variable := range map[string]string{".config/": "XDG_CONFIG_HOME", ".local/share/": "XDG_DATA_HOME", ".local/state/": "XDG_STATE_HOME"} {
			if rest, ok := strings.CutPrefix(name, usual); ok && filepath.IsAbs(os.Getenv(variable)) {
				paths = append(paths, filepath.Join(os.Getenv(variable), rest))
			}
		}
	}
	return paths
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
