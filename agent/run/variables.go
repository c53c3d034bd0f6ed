package run

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A secret is known by a word of its variable's name, or by the look of its value.
const (
	secretName = `(?i)(TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|APIKEY|COOKIE)(_|\d|$)` +
		`|(^|_)(KEYS?|PASS|PW|AUTH|AUTHORIZATION|CREDS|PAT|JWT|DSN|WEBHOOK|PRIVATE)(_|\d|$)|_PWD$|^(OP|BW)_SESSION|CONNECTION_?STRING`
	secretValue = `://[^/@\s]*:[^/@\s]+@|PRIVATE KEY-----|(?i:\b(password|pwd|token|secret)=[^\s;&])` +
		`|\b(gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|xox[a-z]-|xapp-|hvs\.|npm_)[\w-]{20}|\bA[KS]IA[A-Z0-9]{16}\b|\beyJ[\w-]+\.eyJ`
)

// unreachable variables name what is not there inside: sockets that lead out, and
// folders that would be read-only, whose defaults are the agent's own.
const unreachable = `SSH_AUTH_SOCK SSH_AGENT_PID SSH_ASKPASS GIT_ASKPASS GPG_AGENT_INFO GPG_TTY SSH_TTY DOCKER_HOST CONTAINER_HOST
	DBUS_SESSION_BUS_ADDRESS DBUS_SYSTEM_BUS_ADDRESS DISPLAY WAYLAND_DISPLAY SESSION_MANAGER TMUX TMUX_PANE STY XDG_RUNTIME_DIR
	TMPDIR XDG_CACHE_HOME XDG_STATE_HOME GOCACHE GOMODCACHE npm_config_cache NPM_CONFIG_CACHE CLAUDE_CONFIG_DIR CODEX_HOME
	GIT_CONFIG_COUNT WIRELATCH_CONFIG`

// loginPlaces name files or folders of credentials.
const loginPlaces = `KUBECONFIG AWS_CONFIG_FILE NETRC PGPASSFILE PGSERVICEFILE PGSSLKEY XAUTHORITY GNUPGHOME DOCKER_CONFIG DOCKER_CERT_PATH
	GH_CONFIG_DIR CLOUDSDK_CONFIG AZURE_CONFIG_DIR NPM_CONFIG_USERCONFIG PASSWORD_STORE_DIR CLAUDE_CONFIG_DIR CODEX_HOME KRB5CCNAME`

// variables returns the command's environment, and the paths of credentials that
// the user's own pointed to. Keep never passes on one that the gateway reads.
func (g *Gateway) variables(environ, keep []string) (variables, credentialFiles []string) {
	name, value := regexp.MustCompile(secretName), regexp.MustCompile(secretValue)
	gone, places := strings.Fields(unreachable), strings.Fields(loginPlaces)
	for _, entry := range environ {
		key, text, _ := strings.Cut(entry, "=")
		isPlace, isSecret := slices.Contains(places, key), name.MatchString(key)
		if slices.Contains(keep, key) || !isPlace && !isSecret && !slices.Contains(gone, key) && !value.MatchString(text) {
			variables = append(variables, entry)
			continue
		}
		for _, path := range filepath.SplitList(text) {
			if !isPlace && !isSecret || !filepath.IsAbs(path) || filepath.Dir(path) == g.filesDir() {
				continue
			}
			if info, err := os.Stat(path); err == nil && (info.Mode().IsRegular() || isPlace && info.IsDir()) {
				credentialFiles = append(credentialFiles, path)
			}
		}
	}
	return g.environment.Apply(variables), credentialFiles
}

// assignsOwn reports whether a file sets a variable that the agent must not have as it is.
func (g *Gateway) assignsOwn(text string) bool {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		name, _, assigns := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		if name = strings.TrimSpace(name); assigns && (slices.Contains(g.environment.Unset, name) || g.environment.Get(name) != "") {
			return true
		}
	}
	return false
}
