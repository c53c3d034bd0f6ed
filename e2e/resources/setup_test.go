package resources_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/testprograms"
)

const localPolicy = `
agent "coder" {}
endpoint "files" "local" {
  root     = %q
  on_agent = true
}
endpoint "files" "work" { root = %q }
endpoint "exec" "shell" {}
allow "work" {
  endpoints = [endpoint.work, endpoint.shell]
  verbs     = ["read", "exec"]
}
allow "source" {
  endpoints = [endpoint.local]
  verbs     = ["write"]
  targets   = ["src/**"]
}
hold "deploy" {
  endpoints = [endpoint.local]
  verbs     = ["write"]
  targets   = ["deploy/**"]
}
deny "no-touch" {
  endpoints = [endpoint.shell]
  targets   = ["/**/touch"]
}
`

func TestSetupAndTheHook(t *testing.T) {
	t.Parallel()
	project := newMachine(t)
	gateway := newMachine(t).serve(fmt.Sprintf(localPolicy, project.home, t.TempDir()))
	agent := gateway.agent("coder")
	desktop := map[bool]string{false: ".config", true: "Library/Application Support"}[runtime.GOOS == "darwin"] + "/Claude/claude_desktop_config.json"
	theirs := map[string]string{
		".claude.json":            `{"numStartups": 3`,
		".claude/settings.json":   `{"hooks": {"PreToolUse": [{"matcher": "Read", "hooks": []}]}`,
		desktop:                   `{"mcpServers": {"other": {"command": "other"}}`,
		".openclaw/openclaw.json": "{\n  // mine\n  plugins: {allow: ['voice']},\n",
		"dotfiles/cursor.json":    `{"mcpServers": {"wirelatch": {"disabled": true}}`,
	}
	for name, text := range theirs {
		agent.write(name, text+"}")
	}
	agent.write(".codex/config.toml", "# mine\nmodel = 'x'\n")
	agent.run("sh", "-ec", "mkdir .cursor; ln -s ../dotfiles/cursor.json .cursor/mcp.json; git init -q")

	if agent.run("wirelatch", "setup", "--hook", "--dry-run"); strings.Contains(agent.read(".claude.json"), "wirelatch") {
		t.Error("a dry run wrote")
	}
	agent.run("wirelatch", "setup", "--hook")
	if again := agent.run("wirelatch", "setup", "--hook"); strings.Count(again, "up to date") != 6 {
		t.Errorf("a second run: %s", again)
	}
	for name, text := range theirs {
		contains(t, agent.read(name), strings.TrimRight(text, "]},\n"), "wirelatch")
	}
	contains(t, agent.read(".codex/config.toml"), "# mine\nmodel = 'x'\n\n[mcp_servers.wirelatch]\ncommand = ")
	contains(t, agent.read(".openclaw/openclaw.json"), "['voice',\n    \"wirelatch\"\n")
	contains(t, agent.read(".claude/skills/wirelatch-files/SKILL.md"), "---\nname: wirelatch-files\n", "wirelatch file cat work/", "Allowed: read on everything")
	token := agent.env[slices.IndexFunc(agent.env, func(entry string) bool { return strings.HasPrefix(entry, "WIRELATCH_TOKEN=") })][len("WIRELATCH_TOKEN="):]
	agent.run("git", "add", ".")
	if found, status := agent.try("", "git", "grep", "--cached", "-lF", token); status != 1 {
		t.Errorf("the token would be committed with %s", found)
	}

	// From here on, as in a program started from a menu, there is no agent's environment.
	type servers struct{ MCPServers map[string]server }
	entry := parse[servers](t, agent.read(desktop)).MCPServers["wirelatch"]
	entry.Env = map[string]string{"GORACE": "atexit_sleep_ms=0"}
	connect(t, entry).ok("what_may_i_do", "{}", "You are the agent coder")
	checkClaudeHook(t, gateway, agent, project)
	checkOpenClawPlugin(t, agent, project)
	checkSkills(t, agent)
}

func checkClaudeHook(t *testing.T, gateway gatewayMachine, agent, project *machine) {
	type settings struct {
		Hooks struct {
			PreToolUse []struct{ Hooks []struct{ Command string } }
		}
	}
	command := parse[settings](t, agent.read(".claude/settings.json")).Hooks.PreToolUse[1].Hooks[0].Command
	event := func(tool, input string) string {
		return fmt.Sprintf(`{"hook_event_name": "PreToolUse", "cwd": %q, "tool_name": %q, "tool_input": %s}`, project.home, tool, strings.ReplaceAll(input, "DIR", project.home))
	}
	// An empty refusal means that the call passes, with no word that would skip the host's own prompts.
	check := func(command, event, refusal string) {
		t.Helper()
		output, status := project.try(event, "sh", "-c", command)
		if contains(t, output, refusal); (refusal == "" && (status != 0 || output != "")) || (refusal != "" && status != 2) {
			t.Errorf("%s: status %d: %s", event, status, output)
		}
	}
	allowed, touch := event("Write", `{"file_path": "DIR/src/a.go", "content": "x"}`), event("Bash", `{"command": "ls | (cd src && touch x)"}`)
	check(command, allowed, "")
	check(command, event("Edit", `{"file_path": "DIR/Makefile", "old_string": "a", "new_string": "b"}`), "no rule allows it")
	check(command, event("Write", `{"file_path": "DIR/src/.env", "content": "x"}`), "no rule can open")
	check(command, event("Bash", `{"command": "ls -l | wc"}`), "")
	check(command, touch, "no-touch")
	check(command, event("Bash", `{"command": "$X"}`), "name it directly")
	check("export WIRELATCH_EXEC_GATE=1; "+command, touch, "")
	check(command, "{", "not a tool call")
	check("/missing"+command, allowed, "/missing")

	deploy := event("Write", `{"file_path": "DIR/deploy/app.yaml", "content": "replicas: 9"}`)
	waiting := project.command("sh", "-c", command)
	waiting.Stdin = strings.NewReader(deploy)
	if err := waiting.Start(); err != nil {
		t.Fatal(err)
	}
	hold := gateway.awaitHold("coder")
	contains(t, gateway.run("wirelatch", "holds", "show", hold), "replicas: 9")
	check(strings.Replace(command, " --login", " --wait 50ms --login", 1), deploy, "make the same call again")
	gateway.run("wirelatch", "holds", "approve", hold)
	if err := waiting.Wait(); err != nil {
		t.Errorf("an approved write: %v", err)
	}
	if left, _ := os.ReadDir(project.home); len(left) > 0 {
		t.Errorf("the hook made %v", left)
	}
}

func checkOpenClawPlugin(t *testing.T, agent, project *machine) {
	host, _ := filepath.Abs("openclaw.mjs")
	for event, want := range map[string]string{
		`{"toolName": "write", "params": {"path": "src/a.go", "content": "x"}}`:                                `"passed"`,
		`{"toolName": "apply_patch", "params": {"input": "*** Update File: src/a.go\n*** Move to: Makefile"}}`: `{"block":true,"blockReason":"This call is blocked: wirelatch denied write Makefile`,
	} {
		contains(t, project.run(testprograms.Path(t, "clients", "node"), host, agent.path(".openclaw/extensions/wirelatch/index.js"), event, project.home), want)
	}
}

func checkSkills(t *testing.T, agent *machine) {
	page := agent.read(".claude/skills/wirelatch-files/SKILL.md")
	agent.write("skills/wirelatch-git/SKILL.md", page) // from when the agent could use git
	agent.write("skills/wirelatch-http/SKILL.md", "mine")
	agent.run("wirelatch", "skills", "--dir", "skills")
	if got := agent.read("skills/wirelatch-files/SKILL.md") + agent.read("skills/wirelatch-git/SKILL.md") + agent.read("skills/wirelatch-http/SKILL.md"); got != page+"mine" {
		t.Errorf("the pages are: %s", got)
	}
}
