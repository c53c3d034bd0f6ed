package argv

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const execHidden = "[redacted]"

const (
	execSecretName = `(?:password|passwd|passphrase|pwd|secret|token|credentials?|(?:api|access|private|secret)[-_]?key|auth|otp)`

	// A value ends where a shell could start something else, so that no command
	// can hide from an approver by posing as a secret.
	execValue = "[^\\s'\"`$;&|<>(){}\\\\]+"
)

// execSecrets each match a lead-in, and then the secret.
var execSecrets = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	for _, lead := range []string{
		`(?i:` + execSecretName + `["']?(?:=|:[ \t]*)["']?)`,
		`(?i:--[\w-]*` + execSecretName + `[ \t]+["']?)`,
		`(?i:(?:authorization:[ \t]*(?:(?:bearer|basic|token)[ \t]+)?|cookie:[ \t]*))`,
		`(?:^|[ \t])(?:-u|--user)[ \t=]+["']?[\w.@-]*:`,
	} {
		patterns = append(patterns, regexp.MustCompile(`(`+lead+`)`+execValue+`()`))
	}
	return append(patterns,
		regexp.MustCompile(`(://[\w.%@-]*:)`+strings.Replace(execValue, "^", "^/", 1)+`(@)`),
		regexp.MustCompile(`()\b(?:eyJ[\w-]+\.[\w-]+\.[\w-]+|(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|sk-|[sr]k_live_|npm_|pypi-)[\w-]{20,}|A[KS]IA[A-Z0-9]{16})()`),
	)
})

var execNamesSecret = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^[\w./:-]*` + execSecretName + `$`)
})

// execSigns are in every word that the patterns could match, which few words are.
var execSigns = []string{
	"pass", "pwd", "secret", "token", "credential", "key", "auth", "otp", "cookie", "://", "-u ", "-u\t", "-u=", "--user", "eyj",
	"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xox", "xapp-", "sk-", "k_live_", "npm_", "pypi-", "akia", "asia",
}

func execSuspect(word string) bool {
	word = strings.ToLower(word)
	return slices.ContainsFunc(execSigns, func(sign string) bool { return strings.Contains(word, sign) })
}

// execPasswordFlag is the short option, if any, that gives this program a password.
func execPasswordFlag(words []string) string {
	switch path.Base(words[0]) {
	case "mysql", "mysqldump", "mysqladmin", "mariadb", "sshpass", "mongosh":
		return "-p"
	case "redis-cli", "valkey-cli":
		return "-a"
	case "docker", "podman", "helm", "az", "twine":
		if slices.Contains(words, "login") || slices.Contains(words, "upload") {
			return "-p"
		}
	}
	return ""
}

// Mask returns a command's words with whatever looks like a password or a token
// hidden. The first word, the program, stays as it is.
func Mask(words []string) []string {
	if len(words) == 0 {
		return nil
	}
	masked, flag := slices.Clone(words), execPasswordFlag(words)
	endOfOptions := slices.Index(words, "--")
	for i := 1; i < len(words); i++ {
		word, before := words[i], words[i-1]
		user, _, isPair := strings.Cut(word, ":")
		// As in --token X and config set token X. An operand must not pass for one, and so escape an approver.
		named := i > 1 && (execIsOption(before) || i > 2 && words[i-2] == "set" && strings.HasPrefix(words[i-3], "config")) && execSuspect(before) && execNamesSecret().MatchString(before) &&
			(endOfOptions < 0 || i < endOfOptions || strings.IndexAny(word, "/.") != 0)
		switch {
		case !execIsOption(word) && (named || flag != "" && before == flag):
			masked[i] = execHidden
		case flag != "" && len(word) > len(flag) && strings.HasPrefix(word, flag):
			masked[i] = flag + execHidden
		case isPair && (before == "-u" || before == "--user") && strings.Trim(word, "0123456789:") != "":
			masked[i] = user + ":" + execHidden
		case execSuspect(word):
			masked[i] = execMaskWord(word)
		}
	}
	return masked
}

func execMaskWord(word string) string {
	if name, _, ok := strings.Cut(word, "="); ok && strings.HasPrefix(name, "--") && execNamesSecret().MatchString(name) {
		return name + "=" + execHidden
	}
	for _, pattern := range execSecrets() {
		word = pattern.ReplaceAllStringFunc(word, func(match string) string {
			if strings.Contains(match, "/../") {
				return match // a path, whatever it starts with
			}
			return pattern.ReplaceAllString(match, "${1}"+execHidden+"${2}")
		})
	}
	return word
}
