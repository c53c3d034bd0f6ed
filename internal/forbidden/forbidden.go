// Package forbidden knows the files that no agent may reach, whatever the rules say.
package forbidden

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/wirelatch/wirelatch/parsers/files"
)

// The reasons that a path is never reachable. Agents may see them.
var (
	ErrCredentials = errors.New("it is where credentials are kept, which no rule can open; use an endpoint that has them, or ask the owner")
	ErrEnv         = errors.New("it is an environment file, which no rule can open; look for .env.example, or ask the owner")
	ErrKey         = errors.New("it is a private key, which no rule can open; ask the owner to do what needs it")
	ErrGit         = errors.New("it is git's own data or settings, which no rule can open; use `wirelatch git`")
	ErrOwn         = errors.New("it is Wirelatch's or the system's own, which no rule can open; ask the owner")
)

// DraftPrefix begins the name of a file that is still being written.
const DraftPrefix = ".wirelatch-draft-"

// Stores lists where credentials are kept, as paths below a home folder. They
// are forbidden below any other folder too.
func Stores() []string {
	return []string{
		".ssh", ".aws", ".gnupg", ".kube", ".netrc", "_netrc", ".npmrc", ".pgpass", ".pg_service.conf", ".my.cnf", ".mylogin.cnf",
		".git-credentials", ".pypirc", ".vault-token", ".password-store", ".pki", ".boto", ".s3cfg", ".terraformrc", ".dockercfg",
		".azure", ".oci", ".aliyun", ".gsutil", ".databrickscfg", ".docker/config.json", ".cargo/credentials", ".cargo/credentials.toml",
		".gem/credentials", ".terraform.d/credentials.tfrc.json", ".claude/.credentials.json", ".codex/auth.json",
		".config/gcloud", ".config/gh", ".config/hub", ".config/glab-cli", ".config/op", ".config/doctl", ".config/hcloud",
		".config/rclone", ".config/sops", ".config/containers/auth.json", ".config/git/credentials",
		".local/share/keyrings", ".local/share/kwalletd", "Library/Keychains",
		".mozilla", ".thunderbird", ".config/mozilla", ".config/google-chrome", ".config/google-chrome-beta", ".config/chromium",
		".config/BraveSoftware", ".config/microsoft-edge", ".config/vivaldi", ".config/opera", "snap/chromium", "snap/firefox", ".var/app",
		"Library/Cookies", "Library/Safari", "Library/Containers/com.apple.Safari", "Library/Application Support/Google/Chrome",
		"Library/Application Support/Chromium", "Library/Application Support/Firefox", "Library/Application Support/BraveSoftware",
		"Library/Application Support/Microsoft Edge", "Library/Application Support/Arc", "Library/Application Support/Vivaldi",
		"Library/Application Support/com.operasoftware.Opera",
	}
}

// An ending is a forbidden path, known by its last names.
type ending struct {
	folded string
	reason error
}

// endings are found by their very last name.
var endings = sync.OnceValue(func() map[string][]ending {
	all := map[string][]ending{}
	add := func(reason error, paths ...string) {
		for _, p := range paths {
			p = Fold(p)
			all[path.Base(p)] = append(all[path.Base(p)], ending{p, reason})
		}
	}
	add(ErrCredentials, Stores()...)
	add(ErrGit, ".gitconfig", ".config/git")
	add(ErrOwn, ".config/wirelatch", ".local/state/wirelatch", "Library/Application Support/wirelatch")
	return all
})

// Path says why a clean path is never reachable, or is nil. It may be relative
// or absolute. Only its names are looked at.
func Path(name string) error {
	folded := Fold(name)
	for end := range len(folded) + 1 {
		if end == len(folded) || folded[end] == '/' {
			if err := last(folded[:end]); err != nil {
				return err
			}
		}
	}
	return nil
}

// Reach is [Path] with an error that names the path as the agent wrote it.
func Reach(written, name string) error { return Never(written, Path(name)) }

// Never puts a reason, if there is one, in a sentence about a path.
func Never(written string, reason error) error {
	if reason == nil {
		return nil
	}
	return fmt.Errorf("%.300s is never reachable: %w", written, reason)
}

// Last is [Path] for something in a folder that has passed it.
func Last(name string) error { return last(Fold(name)) }

// Fold is the same for all paths that some file system takes for one.
func Fold(name string) string {
	name = files.Spelling(name)
	if strings.ContainsFunc(name, func(r rune) bool { return r > '~' }) {
		name = strings.ToUpper(name) // lower case alone misses the long s
	}
	return strings.ToLower(name)
}

func last(folded string) error {
	folded = strings.TrimRight(folded, ". ") // as FAT and SMB do
	name := folded[strings.LastIndexByte(folded, '/')+1:]
	for _, e := range endings()[name] {
		if rest, ok := strings.CutSuffix(folded, e.folded); ok && (rest == "" || rest[len(rest)-1] == '/') {
			return e.reason
		}
	}
	switch {
	case strings.HasSuffix(name, ".git"):
		return ErrGit
	case strings.HasPrefix(name, DraftPrefix):
		return ErrOwn
	case isEnv(name):
		return ErrEnv
	case isKey(name):
		return ErrKey
	}
	return nil
}

func isEnv(name string) bool {
	if !strings.Contains(name, ".env") {
		return false
	}
	parts := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune(".-_~", r) })
	named := strings.HasSuffix(name, ".env") || (name[0] == '.' && (parts[0] == "env" || parts[0] == "envrc"))
	if len(parts) > 1 && strings.HasSuffix(name, ".env") {
		parts = parts[:len(parts)-1]
	}
	return named && !slices.Contains([]string{"example", "sample", "template", "dist"}, parts[len(parts)-1])
}

func isKey(name string) bool {
	switch path.Ext(name) {
	case ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".kdbx", ".keychain-db":
		return true
	case ".pem":
		public := func(word string) bool { return strings.Contains(name, word) }
		return strings.Contains(name, "priv") || (strings.Contains(name, "key") && !public("pub")) ||
			(name != "ca.pem" && !slices.ContainsFunc([]string{"cert", "chain", "pub", "bundle", "-ca.", "_ca."}, public))
	case "", ".bak", ".old", ".orig", ".txt":
		return slices.ContainsFunc([]string{"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "ssh_host_"}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	}
	return false
}

// HeadBytes is how much of a file [Content] needs.
const HeadBytes = 16 << 10

// Content objects to a file that begins as a private key does, whatever its
// name. Source code that only mentions a key passes.
func Content(head []byte) error {
	text := bytes.TrimLeft(head, "\ufeff \t\r\n")
	begins := func(prefix string) bool { return bytes.HasPrefix(text, []byte(prefix)) }
	has := func(part string) bool { return bytes.Contains(text, []byte(part)) }
	if begins("PuTTY-User-Key-File") || begins("AGE-SECRET-KEY-") || (begins("# created:") && has("\nAGE-SECRET-KEY-")) ||
		((begins("-----BEGIN ") || begins("Bag Attributes")) && (has("PRIVATE KEY-----") || has("PRIVATE KEY BLOCK-----"))) ||
		(begins("{") && has(`"private_key"`) && has("-----BEGIN PRIVATE KEY")) {
		return ErrKey
	}
	return nil
}
