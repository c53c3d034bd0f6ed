package starter

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/forbidden"
)

func newHome(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_STATE_HOME", "")
	return home
}

// initialise returns the configuration as the gateway would load it.
func initialise(t *testing.T, path, url string) *config.Config {
	t.Helper()
	database, err := ParseURL(url)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Write(path, database); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func loginOf(t *testing.T, cfg *config.Config) credentials.Login {
	t.Helper()
	login, err := cfg.Credentials["db"].Database.Login(t.Context(), new(credentials.Keeper), "")
	if err != nil {
		t.Fatal(err)
	}
	return login
}

func TestValuesStayText(t *testing.T) {
	newHome(t)
	const odd = `a"b\c ${d} %{e} $${f} {{.G}} é`
	project := filepath.Join(t.TempDir(), odd)
	if err := os.Mkdir(project, 0o700); err != nil {
		t.Fatal(err)
	}
	cfg := initialise(t, project, "postgres://"+url.UserPassword(odd, odd+"!").String()+"@db/"+url.PathEscape(odd))
	if login, name := loginOf(t, cfg), cfg.Endpoints["db"].Postgres.Database; login.User != odd || login.Password.Reveal() != odd+"!" || name != odd {
		t.Errorf("got user %s, password %s and database %s", login.User, login.Password.Reveal(), name)
	}
}

func TestThePasswordIsPrivateAndOutsideTheProject(t *testing.T) {
	home, project := newHome(t), t.TempDir()
	cfg := initialise(t, project, "postgres://app:hunter2@db/shop")
	if !forbidden.Within(filepath.Join(home, ".local/state/wirelatch"), cfg.Gateway.StateDir) {
		t.Errorf("the state is in %s", cfg.Gateway.StateDir)
	}
	for name, want := range map[string]os.FileMode{".": 0o700, "db.password": 0o600} {
		if info, err := os.Stat(filepath.Join(cfg.Gateway.StateDir, name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v; want mode %v", name, info, err, want)
		}
	}
	if entries, _ := os.ReadDir(project); len(entries) != 1 {
		t.Errorf("the project has %v", entries)
	}
}

func TestNoPasswordIsEverReplaced(t *testing.T) {
	newHome(t)
	path := filepath.Join(t.TempDir(), "wirelatch.hcl")
	first := initialise(t, path, "postgres://app:first@db/shop")
	if err := os.Rename(path, path+".old"); err != nil {
		t.Fatal(err)
	}
	second := initialise(t, path, "postgres://app:second@db/shop")
	other := initialise(t, t.TempDir(), "postgres://app:other@db/shop")
	for want, cfg := range map[string]*config.Config{"first": first, "second": second, "other": other} {
		if got := loginOf(t, cfg).Password.Reveal(); got != want {
			t.Errorf("the password %s became %s", want, got)
		}
	}
	if other.Gateway.StateDir == first.Gateway.StateDir {
		t.Errorf("two projects share %s", first.Gateway.StateDir)
	}
}

func TestAFailureLeavesNothing(t *testing.T) {
	newHome(t)
	for _, tt := range []struct{ name, stateHome, url, want string }{
		{"state inside the project", "$PROJECT/state", "postgres://app:pw@db/shop", "inside this project"},
		{"state not writable", os.DevNull, "postgres://app:pw@db/shop", "keeping the password"},
		{"bad host", "", "postgres://app:pw@d%20b/shop", "nothing was written"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			project := t.TempDir()
			t.Setenv("XDG_STATE_HOME", strings.ReplaceAll(tt.stateHome, "$PROJECT", project))
			database, err := ParseURL(tt.url)
			if err == nil {
				_, err = Write(project, database)
			}
			if entries, _ := os.ReadDir(project); err == nil || !strings.Contains(err.Error(), tt.want) || len(entries) > 0 {
				t.Errorf("got %v, leaving %v; want %q", err, entries, tt.want)
			}
		})
	}
}

func TestTheCommentedExamplesLoad(t *testing.T) {
	newHome(t)
	text, _, err := (&Starter{Database: Example(), Path: "wirelatch.hcl", StateDir: "state"}).render()
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile(`(?ms)^# \w+ ".*?^# }$`).ReplaceAllStringFunc(string(text), func(block string) string {
		return regexp.MustCompile(`(?m)^# `).ReplaceAllString(block, "")
	})
	if cfg, err := config.Parse([]config.File{{Path: "wirelatch.hcl", Text: examples}}); err != nil || len(cfg.Rules) != 5 {
		t.Errorf("want 5 rules, got %v from:\n%s", err, examples)
	}
}
