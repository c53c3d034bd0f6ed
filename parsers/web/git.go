package web

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/policy"
)

const (
	verbFetch     policy.Verb = "fetch"
	verbPush      policy.Verb = "push"
	verbDeleteRef policy.Verb = "delete-ref"

	// ForcePush is also the verb of a push that may be a fast-forward, but does
	// not carry the commits that would show it.
	ForcePush policy.Verb = "force-push"

	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
)

// refs is the syntax of owner/repo/refs/heads/x.
var refs = &policy.Syntax{Parse: parseRefs, Format: func(t policy.Target) string { return t.Join("/") }, Loose: true}

func parseRefs(pattern string) ([]policy.Glob, error) {
	names := strings.Split(pattern, "/")
	refsAt := slices.Index(names, "refs")
	switch {
	case names[0] == "" || refsAt == 0 || (refsAt < 0 && !slices.Contains(names, "**")):
		return nil, errors.New(`a git target is written "owner/repo/**" or "owner/repo/refs/heads/main"`)
	case refsAt > 0 && strings.HasSuffix(names[refsAt-1], ".git"), refsAt < 0 && strings.Contains(pattern, ".git/"):
		return nil, fmt.Errorf("a repository is named without .git; write %q", strings.Replace(pattern, ".git/", "/", 1))
	}
	globs := make([]policy.Glob, len(names))
	for i, name := range names {
		var err error
		if globs[i], err = policy.ParseGlob(name); err != nil {
			return nil, err
		}
	}
	return globs, nil
}

// A GitRequest is one step of git's smart HTTP protocol.
type GitRequest struct {
	// Service is set for a POST, whose answer has that service's type.
	Service string

	// Refs are those that a push would change, and Capabilities what it asks
	// of the answer.
	Refs, Capabilities []string
}

// A gitChange is what one effect does to a repository.
type gitChange struct {
	repository, ref string
	options         []string
}

func gitPart(f *facts) *gitChange { return f.git }

var gitFacts = policy.FactTable[*facts]{
	textFact("git.repository", "The repository's path, as in acme/shop.", gitPart, func(c *gitChange) string { return c.repository }),
	textFact("git.ref", "The ref that is pushed, as in refs/heads/main.", gitPart, func(c *gitChange) string { return c.ref }),
	valueFact("git.push_options", "The values of git push -o, as a list.", gitPart, func(c *gitChange) (policy.Value, error) {
		return policy.Strings(c.options), nil
	}),
}

// readGit adds the effects of a request for a repository. It reports whether
// the request is exactly one that git sends.
func readGit(f *facts, reading *Reading) (bool, error) {
	path := withoutTrailingSlash(f.path)
	if len(path) == 0 {
		return false, nil
	}
	last := len(path) - 1
	service := strings.ToLower(strings.ToUpper(path[last]))
	if service != uploadPack && service != receivePack && service != "git-upload-archive" {
		return readGitFile(f, path, reading), nil
	}
	reading.Protocol, reading.Git = "git", &GitRequest{Service: service}
	repository := repositoryAt(path[:last])
	native := f.Method == http.MethodPost && f.URL.RawQuery == "" && service == path[last] &&
		f.Header.Get("Content-Type") == "application/x-"+service+"-request"
	if service == receivePack {
		return native, readPush(f, repository, reading)
	}
	reading.add(fetchOf(f, repository))
	// Anything else might be a write to an API whose path happens to end so.
	start, err := f.body.Peek(pktHeaderSize)
	_, isPacket := pktLength(start)
	return native && (isPacket || (f.Header.Get("Content-Encoding") == "gzip" && strings.HasPrefix(string(start[:min(2, len(start))]), "\x1f\x8b"))), err
}

// readGitFile reads a listing of refs, or a file of git's dumb protocol. The
// latter stays a get, which a deny of fetch touches too.
func readGitFile(f *facts, path []string, reading *Reading) bool {
	tail := strings.ToLower("/" + strings.Join(path[max(0, len(path)-3):], "/"))
	var length int
	switch {
	case strings.HasSuffix(tail, "/info/refs"):
		length = 2
	case strings.HasSuffix(tail, "/head"):
		length = 1
	case strings.HasPrefix(tail, "/objects/") && len(path) >= 3:
		length = 3
	default:
		return false
	}
	if length > len(path) { // an escaped slash, which another reading splits
		return false
	}
	effect := fetchOf(f, repositoryAt(path[:len(path)-length]))
	smart := length == 2 && f.Method == http.MethodGet && (f.URL.RawQuery == "service="+uploadPack || f.URL.RawQuery == "service="+receivePack)
	if effect.Implied = !smart; smart {
		reading.Protocol, reading.Git = "git", &GitRequest{}
	}
	reading.add(effect)
	return smart
}

// repositoryAt drops the endings that servers add or ignore: shop, shop.git and
// shop/.git are one repository.
func repositoryAt(path []string) []string {
	path = slices.Clone(path)
	for len(path) > 0 {
		last := len(path) - 1
		switch name := path[last]; {
		case name == "":
			path = path[:last]
		case len(name) >= len(".git") && strings.EqualFold(name[len(name)-len(".git"):], ".git"):
			path[last] = name[:len(name)-len(".git")]
		default:
			return path
		}
	}
	return path
}

func fetchOf(f *facts, repository []string) policy.Effect {
	facts := *f
	facts.git = &gitChange{repository: strings.Join(repository, "/")}
	target := refs.Target(repository...)
	target.Open = true
	return policy.Effect{Verb: verbFetch, Target: target, Facts: &facts}
}
