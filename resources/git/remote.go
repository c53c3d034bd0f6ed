package git

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/parsers/argv"
	"github.com/wirelatch/wirelatch/resources/process"
)

// loginVariables are what the owner's credential helper and ssh may need.
const loginVariables = `USER LOGNAME SSH_AUTH_SOCK GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS GIT_SSL_CAINFO SSL_CERT_FILE SSL_CERT_DIR GH_TOKEN GITHUB_TOKEN
	DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR XDG_CACHE_HOME XDG_DATA_HOME HTTPS_PROXY https_proxy http_proxy ALL_PROXY NO_PROXY no_proxy`

const networkProtocols = "https:http:ssh"

// reach runs a command of the remote tier.
func (r *repository) reach(c *argv.GitCommand) process.Result {
	remote := r.job.Scope.Remote
	switch c.Name {
	case "remote add", "remote set-url":
		r.mustBeKnownServer(c.Operands[1])
		return r.perform(c.Args())
	case "remote rename", "remote remove":
		return r.perform(c.Args())
	case "submodule update":
		return r.updateSubmodules(c.Flags, r.pathspecs(words(c.Operands, c.Paths)))
	case "push":
		return r.connect(remote, r.pushArguments(c))
	case "pull":
		return r.pull(c)
	case "fetch":
		return r.fetch(c.Flags, c.Operands)
	case "ls-remote":
		return r.connect(remote, words(c.Words(), list(remote), c.Operands[min(1, len(c.Operands)):]))
	}
	return r.connect(remote, c.Args())
}

// pushArguments spell out each ref, so that no setting can send it elsewhere.
func (r *repository) pushArguments(c *argv.GitCommand) []string {
	args := words(list("push"), c.Flags.Without("-d --delete --all --tags").Words())
	upstream := r.settings.value("branch." + strings.TrimPrefix(state{r}.Branch(), "refs/heads/") + ".merge")
	if len(c.Operands) == 0 && upstream == "" && isTrue(r.settings.value("push.autosetupremote")) {
		args = append(args, "--set-upstream")
	}
	args = append(args, r.job.Scope.Remote)
	for _, ref := range r.job.Scope.Refs {
		args = append(args, ref.Refspec())
	}
	return args
}

func (r *repository) fetch(flags argv.GitFlags, operands []string) process.Result {
	scope, args := r.job.Scope, words(list("fetch"), flags.Words())
	if scope.Remote == "*" {
		return r.connect(scope.Remote, args)
	}
	args = append(args, scope.Remote)
	for _, refspec := range operands[min(1, len(operands)):] {
		if strings.Contains(refspec, ":") {
			refspec, scope.Refs = scope.Refs[0].Refspec(), scope.Refs[1:]
		}
		args = append(args, refspec)
	}
	return r.connect(scope.Remote, args)
}

// pull is a fetch and then a merge or rebase, so that what came can be checked in between.
func (r *repository) pull(c *argv.GitCommand) process.Result {
	const forFetch = "-p --prune -t --tags --no-tags --depth --deepen --unshallow --no-recurse-submodules"
	fetched := r.fetch(c.Flags.Only(forFetch+" -q --quiet"), c.Operands)
	if fetched.ExitCode != 0 {
		return fetched
	}
	r.mustHaveFetchedOne()
	next := &argv.GitCommand{Name: "merge", Flags: c.Flags.Without(forFetch + " -r --rebase --no-rebase"), Operands: list("FETCH_HEAD")}
	configured := cmp.Or(r.settings.value("branch."+strings.TrimPrefix(state{r}.Branch(), "refs/heads/")+".rebase"), r.settings.value("pull.rebase"))
	switch {
	case c.Flags.Has("-r --rebase") || isTrue(configured) && !c.Flags.Has("--no-rebase --ff-only"):
		next.Name, next.Flags = "rebase", c.Flags.Only("-q --quiet --autostash --no-autostash --signoff -X --strategy-option")
	case r.settings.value("pull.ff") == "only" && !c.Flags.Has("--ff --no-ff --no-rebase"):
		next.Flags = append(next.Flags, argv.GitFlag{Name: "--ff-only"})
	}
	result := r.perform(r.planWrite(next))
	result.Stderr = slices.Concat(fetched.Stderr, result.Stderr)
	return result
}

func (r *repository) remotes() (names []string) {
	for _, s := range r.settings {
		if section, middle, name := s.parts(); section == "remote" && name == "url" && !slices.Contains(names, middle) {
			names = append(names, middle)
		}
	}
	return names
}

// connect runs a command that talks to a configured remote, or with * to all.
func (r *repository) connect(remote string, args []string) process.Result {
	protocols, remotes := networkProtocols, r.remotes()
	if remote != "*" {
		if !slices.Contains(remotes, remote) {
			r.refuse("no remote is named %.80q; `remote -v` lists them", remote)
		}
		remotes = list(remote)
	}
	for _, remote := range remotes {
		for _, url := range words(r.lines("remote", "get-url", "--all", "--", remote), r.lines("remote", "get-url", "--all", "--push", "--", remote)) {
			if folder, isFile := strings.CutPrefix(url, "file://"); isFile || serverOf(url) == "" && !strings.Contains(url, ":") {
				r.mustBeOwnersFolder(remote, folder)
				protocols = networkProtocols + ":file"
			}
		}
	}
	return r.dial(protocols, args)
}

// dial runs outside the work tree, so that a helper's relative paths and imports find none of the agent's files.
func (r *repository) dial(protocols string, args []string) process.Result {
	for _, s := range r.settings {
		section, _, name := s.parts()
		forLogin := slices.Contains(list("credential", "http", "url", "remote", "ssh"), section) || name == "sshcommand" || name == "askpass"
		if file := forbidden.Real(s.file); forLogin && forbidden.Within(r.dir, file) && !strings.Contains(file, "/.git/") {
			r.refuse("the setting %s.%s comes from a file in the work tree; ask the owner to move it to .git/config", section, name)
		}
	}
	env := append(process.Inherit(strings.Fields(loginVariables)...), "GIT_ALLOW_PROTOCOL="+protocols)
	return r.act(process.Spec{Argv: args, Env: env, Dir: "/"})
}

// mustBeOwnersFolder refuses a remote whose hooks and settings an agent could have written.
func (r *repository) mustBeOwnersFolder(remote, folder string) {
	if _, err := os.Stat(folder); err != nil || !filepath.IsAbs(folder) || forbidden.Within(r.root.Path, forbidden.Real(folder)) {
		r.refuse("the remote %.80q is a folder, and not one outside the root with an absolute path; use another remote", remote)
	}
}

// serverOf returns what comes before the path in a URL, without any login for HTTP, or "".
func serverOf(url string) string {
	scheme, rest, hasScheme := strings.Cut(url, "://")
	host, _, _ := strings.Cut(rest, "/")
	switch scheme {
	case "https", "http":
		return scheme + "://" + host[strings.LastIndex(host, "@")+1:] + "/"
	case "ssh":
		return "ssh://" + host + "/"
	}
	host, rest, hasColon := strings.Cut(url, ":")
	if hasScheme || !hasColon || strings.Contains(host, "/") || strings.HasPrefix(rest, ":") {
		return ""
	}
	return host + ":"
}

// mustBeKnownServer keeps the owner's logins from any server that the owner did not choose.
func (r *repository) mustBeKnownServer(url string) {
	for _, remote := range r.remotes() {
		server := serverOf(r.settings.value("remote." + remote + ".url"))
		rest, ok := strings.CutPrefix(url, server)
		if server != "" && ok && !strings.Contains(rest, "..") && !slices.ContainsFunc(strings.Split(rest, "/"), func(part string) bool {
			return !argv.IsRemoteName(strings.TrimLeft(part, "~."))
		}) {
			return
		}
	}
	r.refuse("a new URL must be on a server that one of this repository's remotes already uses; ask the owner to add it")
}

// updateSubmodules clones or fetches each one, and checks it out as an agent's own checkout would be.
func (r *repository) updateSubmodules(flags argv.GitFlags, paths []string) process.Result {
	all := process.Result{MaxOutput: maxOutput}
	step := func(result process.Result) {
		if all.Stderr = append(all.Stderr, result.Stderr...); result.ExitCode != 0 {
			r.fail(&failure{result})
		}
	}
	chosen := r.listed(paths)
	for _, entry := range r.entries() {
		if entry.mode != gitlinkMode || !slices.Contains(chosen, entry.path) {
			continue
		}
		r.mustBeDirect(entry.path + "/.git")
		if gitDirOf(filepath.Join(r.dir, entry.path)) == "" {
			if !flags.Has("--init") {
				continue
			}
			r.mustWrite(entry.path)
			r.cloneSubmodule(entry.path, step)
		}
		inner := r.open(r.inRoot(entry.path))
		if inner.commits(entry.id)[0] == "" {
			step(inner.connect("origin", list("fetch", "origin")))
		}
		step(inner.perform(inner.planWrite(&argv.GitCommand{Name: "checkout", Operands: list(entry.id), Dashes: true})))
		if inner.index = nil; flags.Has("--recursive") {
			step(inner.updateSubmodules(flags, nil))
		}
	}
	return all
}

func (r *repository) cloneSubmodule(folder string, step func(process.Result)) {
	var declared settings
	for _, pair := range r.names("config", "--blob", ":0:.gitmodules", "--no-includes", "--list", "-z") {
		key, value, _ := strings.Cut(pair, "\n")
		declared = append(declared, setting{key: key, value: value})
	}
	at := slices.IndexFunc(declared, func(s setting) bool {
		return strings.HasPrefix(s.key, "submodule.") && strings.HasSuffix(s.key, ".path") && s.value == folder
	})
	if at < 0 {
		r.refuse(".gitmodules has no entry for %.200q; name the other submodules", folder)
		return
	}
	key := strings.TrimSuffix(declared[at].key, "path") + "url"
	url, origin := cmp.Or(r.settings.value(key), declared.value(key)), r.settings.value("remote.origin.url")
	if server := serverOf(origin); strings.HasPrefix(url, "../") && strings.HasPrefix(origin, server) {
		url = server + path.Join(origin[len(server):], url)
	}
	r.mustBeKnownServer(url)
	outside := *r // a clone is no part of this repository
	outside.env = slices.DeleteFunc(slices.Clone(r.env), func(v string) bool { return strings.HasPrefix(v, "GIT_DIR=") || strings.HasPrefix(v, "GIT_WORK_TREE=") })
	step(outside.dial(networkProtocols, list("clone", "--no-checkout", "--template=", "--origin=origin", "--", url, filepath.Join(r.dir, folder))))
	step(r.perform(list("config", key, url)))
}
