// Package starter writes a first configuration. It replaces no file, and keeps
// the database's password out of the working tree and out of every message.
package starter

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/internal/plaintext"
)

//go:embed starter.hcl.tmpl
var policyText string

var policyTemplate = template.Must(template.New("").Funcs(template.FuncMap{
	"quote": func(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) },
}).Parse(policyText))

// A Starter is a configuration that has been written.
type Starter struct {
	Database
	Path         string
	Project      string // empty unless the file is kept outside it
	StateDir     string
	PasswordFile string // empty if there is no password to keep
}

// Write creates the configuration at path, which may be a folder that has none yet.
func Write(path string, database Database) (*Starter, error) {
	if _, err := config.Read(path); err == nil {
		return nil, errExists(path)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, config.DefaultName)
	}
	stateDir, err := stateDirFor(path)
	if err != nil {
		return nil, err
	}
	s := &Starter{Database: database, Path: path, StateDir: abbreviate(stateDir)}
	if isOutside(path) {
		project, err := os.Getwd()
		if err != nil {
			return nil, err
		}
		s.Project = abbreviate(project)
	}
	password := database.Password.Reveal()
	passwordFile := unusedName(stateDir)
	if password != "" {
		s.PasswordFile = abbreviate(passwordFile)
	}
	text, cfg, err := s.render()
	if err != nil {
		return nil, err
	}
	if err := Create(path, text); err != nil {
		return nil, err
	}
	if password != "" {
		if err = cfg.Gateway.MakeStateDir(); err == nil {
			err = create(passwordFile, []byte(password), 0o600)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("keeping the password: %w; set XDG_STATE_HOME to a folder that you can write to", err), os.Remove(path))
		}
	}
	if s.SSLMode == "" && s.PasswordVariable == "" {
		s.noteDefaultTLS(cfg.Endpoints["db"].Postgres.SSLMode)
	}
	return s, nil
}

// Create writes a new configuration.
func Create(path string, text []byte) error {
	if isOutside(path) {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
	}
	return create(path, text, 0o644)
}

func isOutside(path string) bool {
	outside, err := config.OutsidePath()
	return err == nil && path == outside
}

func errExists(path string) error {
	return fmt.Errorf("%s already exists, and init replaces nothing; edit it, or name a new file with -c", path)
}

// render returns the file, once it has loaded as any other would.
func (s *Starter) render() ([]byte, *config.Config, error) {
	var draft bytes.Buffer
	if err := policyTemplate.Execute(&draft, s); err != nil {
		return nil, nil, err
	}
	text := hclwrite.Format(draft.Bytes())
	cfg, err := config.Parse([]config.File{{Path: s.Path, Text: string(text)}})
	if err != nil {
		return nil, nil, fmt.Errorf("nothing was written, because the URL gives a configuration that would not load:\n%w", err)
	}
	return text, cfg, nil
}

func (s *Starter) noteDefaultTLS(mode string) {
	advice := "."
	if mode == "verify-full" {
		advice = `: the server must show a certificate for its name. If it cannot, set ca_file or sslmode in endpoint "db".`
	}
	s.note("The URL has no sslmode, so the gateway uses %s%s", mode, advice)
}

// stateDirFor gives each configuration a folder of its own in the user's state directory.
func stateDirFor(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	home, err := os.UserHomeDir()
	base := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(base) { // the XDG specification ignores a relative path
		if err != nil {
			return "", fmt.Errorf("%w; set it or XDG_STATE_HOME, to say where the gateway's state goes", err)
		}
		base = filepath.Join(home, ".local", "state")
	}
	project := filepath.Dir(path)
	// From the home folder or above, everywhere that the user can write is inside.
	if forbidden.Within(project, filepath.Clean(base)) && !forbidden.Within(project, filepath.Clean(home)) {
		return "", fmt.Errorf("the password and keys would be in %s, inside this project; set XDG_STATE_HOME to a folder outside it", base)
	}
	digest := sha256.Sum256([]byte(path))
	return filepath.Join(base, "wirelatch", fmt.Sprintf("%.32s-%x", filepath.Base(project), digest[:6])), nil
}

// abbreviate writes the home folder as ~, so that the file suits a colleague too.
func abbreviate(path string) string {
	if home, err := os.UserHomeDir(); err == nil {
		if rest, ok := strings.CutPrefix(path, filepath.Clean(home)+"/"); ok {
			return "~/" + rest
		}
	}
	return path
}

// unusedName spares the password of an earlier configuration, which may only have been renamed.
func unusedName(stateDir string) string {
	path := filepath.Join(stateDir, "db.password")
	for n := 2; ; n++ {
		if _, err := os.Lstat(path); err != nil {
			return path
		}
		path = filepath.Join(stateDir, fmt.Sprintf("db-%d.password", n))
	}
}

// create writes a whole new file, or leaves none.
func create(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return errExists(path)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// Report says what was written and what to type next. Program is how to call
// wirelatch with this configuration.
func (s *Starter) Report(program string) string {
	lines := []string{fmt.Sprintf("Wrote %s: reads are allowed, row changes wait for you, and the rest is denied.", s.Path)}
	if s.PasswordFile != "" {
		lines = append(lines, fmt.Sprintf("The password is in %s, which only you can read.", s.PasswordFile))
	}
	confine := "Or confine the agent, so that the gateway is its only way out:\n  %[1]s run agent -- psql -c 'select 1'\n"
	if s.Project == "" {
		confine = "To confine an agent with `run`, keep the policy out of its working folder, as `init --outside` does.\n"
	}
	return plaintext.Block(strings.Join(append(lines, s.Notes...), "\n")) + fmt.Sprintf(`
Next, start the gateway:
  %[1]s serve
Then, in the agent's terminal:
  eval "$(%[1]s env agent)"
  psql -c 'select 1'
`+confine, program)
}
