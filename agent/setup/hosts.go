package setup

import (
	"cmp"
	_ "embed"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/agent/hook"
	"github.com/wirelatch/wirelatch/internal/agentenv"
)

// A host is a program that agents run in.
type host struct {
	name     string
	dir      string // it is installed if this exists
	settings string // the file that lists its MCP servers
	skills   bool   // it reads them from a folder in dir

	addServer func(o *Options, text []byte) ([]byte, error)
	addHook   func(r *run, h host) error // may be nil
}

func hosts(home string) []host {
	in := func(names ...string) string { return filepath.Join(append([]string{home}, names...)...) }
	applications := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), in(".config"))
	if runtime.GOOS == "darwin" {
		applications = in("Library", "Application Support")
	}
	var (
		claude   = os.Getenv("CLAUDE_CONFIG_DIR")
		desktop  = filepath.Join(applications, "Claude")
		openclaw = cmp.Or(os.Getenv("OPENCLAW_STATE_DIR"), in(".openclaw"))
		codex    = cmp.Or(os.Getenv("CODEX_HOME"), in(".codex"))
	)
	return []host{
		{hook.ClaudeCode, cmp.Or(claude, in(".claude")), filepath.Join(cmp.Or(claude, home), ".claude.json"), true, jsonServer("mcpServers"), addClaudeHook},
		{"claude-desktop", desktop, filepath.Join(desktop, "claude_desktop_config.json"), false, jsonServer("mcpServers"), nil},
		{hook.OpenClaw, openclaw, cmp.Or(os.Getenv("OPENCLAW_CONFIG_PATH"), filepath.Join(openclaw, "openclaw.json")), true, jsonServer("mcp", "servers"), addOpenClawPlugin},
		{"codex", codex, filepath.Join(codex, "config.toml"), true, addCodexServer, nil},
		{"cursor", in(".cursor"), in(".cursor", "mcp.json"), false, jsonServer("mcpServers"), nil},
	}
}

const entryName = "wirelatch"

// jsonServer sets only the command, so that what a person has added to the entry stays.
func jsonServer(path ...string) func(*Options, []byte) ([]byte, error) {
	return func(o *Options, text []byte) ([]byte, error) {
		d := newDocument(text)
		d.set(encode(o.Program), slices.Concat(path, []string{entryName, "command"})...)
		d.set(encode(o.args("mcp")), slices.Concat(path, []string{entryName, "args"})...)
		return d.text, d.err
	}
}

func addCodexServer(o *Options, text []byte) (_ []byte, err error) {
	for _, setting := range []struct {
		key   string
		value []byte
	}{
		{"command", encode(o.Program)},
		{"args", encode(o.args("mcp"))},
		// Codex hands a server only the variables that are named.
		{"env_vars", encode([]string{"WIRELATCH_URL", "WIRELATCH_TOKEN", "SSL_CERT_FILE", "DATABASE_URL"})},
	} {
		if text, err = setTOML(text, []string{"mcp_servers", entryName}, setting.key, setting.value); err != nil {
			return nil, err
		}
	}
	return text, nil
}

type claudeHook struct {
	Type      string `json:"type"`
	Command   string `json:"command"`
	Timeout   int    `json:"timeout"`
	OnFailure string `json:"onFailure"`
}

func addClaudeHook(r *run, h host) error {
	command := agentenv.ShellWord(r.Program)
	for _, arg := range r.args("hook", hook.ClaudeCode) {
		command += " " + agentenv.ShellWord(arg)
	}
	// Only status 2 blocks, so a crash or a missing program must become one.
	handler := claudeHook{Type: "command", Command: command + " || exit 2", Timeout: int(hook.HostTimeout.Seconds()), OnFailure: "block"}
	return r.edit(filepath.Join(h.dir, "settings.json"), func(text []byte) ([]byte, error) {
		d := newDocument(text)
		groups := d.container("[]", "hooks", "PreToolUse")
		if groups == nil {
			return nil, d.err
		}
		for _, group := range groups.children {
			for _, old := range cmp.Or(group.member("hooks"), new(node)).children {
				if strings.Contains(d.source(old), " hook "+hook.ClaudeCode+" --login ") {
					d.replace(old, encode(handler))
					return d.text, d.err
				}
			}
		}
		d.insert(groups, "", encode(struct {
			Matcher string       `json:"matcher"`
			Hooks   []claudeHook `json:"hooks"`
		}{strings.Join(hook.Tools(hook.ClaudeCode), "|"), []claudeHook{handler}}))
		return d.text, d.err
	})
}

//go:embed openclaw.js
var openClawPlugin string

// addOpenClawPlugin is needed because OpenClaw's tool hooks run inside its own process.
func addOpenClawPlugin(r *run, h host) error {
	settings := encode(struct {
		Program   string   `json:"program"`
		Args      []string `json:"args"`
		Tools     []string `json:"tools"`
		TimeoutMs int64    `json:"timeoutMs"`
	}{r.Program, r.args("hook", hook.OpenClaw), hook.Tools(hook.OpenClaw), hook.HostTimeout.Milliseconds()})
	for _, file := range [][2]string{
		{"index.js", strings.Replace(openClawPlugin, "SETTINGS", string(settings), 1)},
		{"package.json", `{"name": "wirelatch", "private": true, "type": "module", "openclaw": {"extensions": ["./index.js"]}}` + "\n"},
		{"openclaw.plugin.json", `{"id": "wirelatch", "activation": {"onStartup": true}, "configSchema": {"type": "object", "additionalProperties": false}}` + "\n"},
	} {
		if err := r.write(filepath.Join(h.dir, "extensions", entryName, file[0]), []byte(file[1])); err != nil {
			return err
		}
	}
	return r.edit(h.settings, func(text []byte) ([]byte, error) {
		d := newDocument(text)
		d.set(encode(true), "plugins", "entries", entryName, "enabled")
		// An empty or missing list lets every plugin load.
		if allowed := d.find("plugins", "allow"); allowed != nil && len(allowed.children) > 0 &&
			!slices.ContainsFunc(allowed.children, func(n *node) bool { return strings.Trim(d.source(n), `"'`) == entryName }) {
			d.insert(allowed, "", encode(entryName))
		}
		return d.text, d.err
	})
}
