package resource_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

func TestReadParts(t *testing.T) {
	onBothBackends(t, allowFiles, func(t *testing.T, s *site) {
		const limit = agentapi.MaxReplyBytes
		content := strings.Repeat("0123456789", limit/10+100)
		s.put("big", content)
		for _, tt := range []struct {
			offset, length int64
			want           string
			truncated      bool
		}{
			{0, 0, content[:limit], true},
			{0, limit, content[:limit], false},
			{0, limit + 1, content[:limit], true},
			{3, 4, "3456", false},
			{limit, 0, content[limit:], false},
			{1 << 40, 0, "", false},
		} {
			got, err := s.ReadFile(t.Context(), agentapi.FileRead{Path: "work/big", Offset: tt.offset, Length: tt.length})
			if err != nil || string(got.Content) != tt.want || got.Truncated != tt.truncated || got.Size != int64(len(content)) {
				t.Errorf("%d+%d: %d bytes of %d, truncated %v, %v", tt.offset, tt.length, len(got.Content), got.Size, got.Truncated, err)
			}
		}
		var whole bytes.Buffer
		s.must(s.ReadWhole(t.Context(), agentapi.FileRead{Path: "work/big"}, func(part agentapi.FileContent) error {
			_, err := whole.Write(part.Content)
			return err
		}))
		if whole.String() != content {
			t.Error("the parts do not add up to the file")
		}
		if info, err := s.StatFile(t.Context(), agentapi.FileStat{Path: "work//./big"}); err != nil || info.Path != "work/big" || info.Size != int64(len(content)) || info.Mode != "0600" {
			t.Errorf("stat gave %+v, %v", info, err)
		}
		_, err := s.ReadFile(t.Context(), agentapi.FileRead{Path: "work/big", Offset: -1})
		s.refused(err, "negative")
		s.refused(s.catError("gone"), "work/gone does not exist")
		s.refused(s.catError(""), "work is a folder")
		_, err = s.ReadFile(t.Context(), agentapi.FileRead{Path: "worc/big"})
		s.refused(err, "did you mean work?")
	})
}

func TestWhatNoRuleOpens(t *testing.T) {
	onBothBackends(t, allowFiles, func(t *testing.T, s *site) {
		outside := gatewaytest.File(t, "outside")
		s.put("app/main.go", "package main")
		s.put("app/.env", "hidden")
		s.put("app/notes.txt", "-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA\n")
		s.must(errors.Join(
			os.Symlink(outside, s.at("out")), os.Symlink("main.go", s.at("app/in")), os.Symlink("app", s.at("linked")), os.Symlink("nowhere", s.at("dangling")),
			os.Link(s.at("app/.env"), s.at("app/twin")), syscall.Mkfifo(s.at("pipe"), 0o600)))
		refusals := map[string]string{
			"out": "symbolic link", "app/in": "symbolic link", "linked/main.go": "symbolic link", "dangling": "symbolic link",
			"../x": "cannot have ..", "app/../app/main.go": "cannot have ..", "a\x00b": "control character",
			"pipe": "pipe", "app/twin": "hard link", "app/notes.txt": "private key",
		}
		for _, name := range []string{
			".ssh/config", ".SSH/known_hosts", ".ßh/x", ".s\u200dsh/x", ".aws/config", ".gnupg/x", ".\u212aube/config", "app/.env", "app/.ENV.local", "prod.env",
			".netrc", "a/.npmrc", ".pgpass", "id_ed25519", "tls.key", "server.pem", ".config/gcloud/x", ".azure/x",
			"Library/Application Support/Google/Chrome/Default/Cookies", ".mozilla/x", "app/.git/config", "app/.Git/hooks/pre-commit", "app/.git", ".gitconfig",
		} {
			s.put("seed/"+strings.ReplaceAll(name, "app/.git/", "b/.git/"), "hidden")
			refusals["seed/"+name] = "never reachable"
		}
		for name, words := range refusals {
			s.refused(s.catError(name), words)
			s.refused(s.write(name, agentapi.Replace, "changed"), words)
			s.refused(s.write(name, agentapi.Append, "changed"), words)
		}
		s.has("app/.env", "hidden")
		if got, _ := os.ReadFile(outside); string(got) != "outside" {
			t.Errorf("the file outside the root has %q", got)
		}
		for _, name := range []string{".env.example", "id_rsa.pub", ".gitignore", ".github/ci.yml", "environment.ts", "ca-cert.pem", "Größe/100%.txt"} {
			s.must(s.write("plain/"+name, agentapi.Create, "fine"))
			s.reads("plain/"+name, "fine")
		}
		if got := s.paths(s.GlobFiles(t.Context(), agentapi.FileGlob{Pattern: "work/seed/**"})); got != "seed/.config seed/Library seed/Library/Application Support seed/Library/Application Support/Google seed/a seed/app seed/b" {
			t.Errorf("a search shows %s", got)
		}
		if got := s.paths(s.GlobFiles(t.Context(), agentapi.FileGlob{Pattern: "work/**/main.go"})); got != "app/main.go" {
			t.Errorf("a search through links shows %s", got)
		}
	})
}

func TestWirelatchsOwnFilesAreOutOfReach(t *testing.T) {
	t.Parallel()
	s := embeddedSite(t, allowFiles)
	home := filepath.Dir(s.ConfigPath)
	s.root = home
	s.put("vault/token", "a-token-of-some-length")
	s.put("fetch.sh", "echo another-long-token")
	s.put("plain", "plain")
	s.must(errors.Join(os.Symlink("vault/token", s.at("current")), os.Mkdir(s.at("node_modules"), 0o700), os.Link(s.at("vault/token"), s.at("node_modules/twin"))))
	s.Reconfigure(`agent "coder" {}
		endpoint "files" "work" { root = "." }
		credential "token" "a" { secret = file("current") }
		credential "token" "b" { secret = command("sh", "fetch.sh") }` + allowFiles)
	for _, name := range []string{"wirelatch.hcl", "WIRELATCH.HCL", "state/token.key", "state/state.db", "state/new", "current", "vault/token", "fetch.sh", "node_modules/twin"} {
		s.refused(s.catError(name), "never reachable")
		s.refused(s.write(name, agentapi.Replace, "x"), "never reachable")
	}
	if got := s.paths(s.ListFiles(t.Context(), agentapi.FileList{Path: "work", Depth: 9})); got != "node_modules plain vault" {
		t.Errorf("the listing shows %s", got)
	}
}

func TestListingsKeepToThePolicy(t *testing.T) {
	const rules = `
		allow "some" {
		  endpoints = [endpoint.work]
		  verbs     = ["@read"]
		  targets   = [".", "app/**", "lib/public/**"]
		}
		deny "private" {
		  endpoints = [endpoint.work]
		  targets   = ["app/private", "**/*.sqlite", "app/straße", "app/café"]
		}
		deny "drafts" {
		  endpoints = [endpoint.work]
		  when      = endswith(effect.target, ".draft")
		}
		hold "legal" {
		  endpoints = [endpoint.work]
		  verbs     = ["@read"]
		  targets   = ["app/legal/**"]
		}`
	onBothBackends(t, rules, func(t *testing.T, s *site) {
		hidden := []string{"app/private/x.go", "app/PRIVATE/x.go", "app/sub/db.sqlite", "app/sub/a.draft", "app/strasse/x", "app/cafe\u0301/x", "lib/x.go", "other/x.go"}
		for _, name := range append([]string{"app/main.go", "app/sub/deep.go", "lib/public/api.go", "app/legal/terms"}, hidden...) {
			s.put(name, "x")
		}
		for _, name := range hidden {
			s.refused(s.catError(name), "wirelatch denied read")
		}
		for _, tt := range []struct{ got, want string }{
			{s.paths(s.ListFiles(t.Context(), agentapi.FileList{Path: "work"})), "app"},
			{s.paths(s.ListFiles(t.Context(), agentapi.FileList{Path: "work/app"})), "app/main.go app/sub"},
			{s.paths(s.ListFiles(t.Context(), agentapi.FileList{Path: "work", Depth: 3})), "app app/main.go app/sub app/sub/deep.go lib/public lib/public/api.go"},
			{s.paths(s.GlobFiles(t.Context(), agentapi.FileGlob{Pattern: "work/**/*.go"})), "app/main.go app/sub/deep.go lib/public/api.go"},
			{s.paths(s.GlobFiles(t.Context(), agentapi.FileGlob{Pattern: "work/app/s?[a-c]/*"})), "app/sub/deep.go"},
		} {
			if tt.got != tt.want {
				t.Errorf("got %q, want %q", tt.got, tt.want)
			}
		}
		_, err := s.ListFiles(t.Context(), agentapi.FileList{Path: "work/other"})
		s.refused(err, "no rule allows it")

		var found agentapi.FileEntries
		done := inBackground(func() (err error) {
			found, err = s.ListFiles(t.Context(), agentapi.FileList{Path: "work/app/legal"})
			return err
		})
		s.Settle(s.AwaitHold(), true, "")
		if err := <-done; s.paths(found, err) != "app/legal/terms" {
			t.Errorf("an approved listing shows %v", found.Entries)
		}
	})
}

func TestWriteModes(t *testing.T) {
	onBothBackends(t, allowFiles, func(t *testing.T, s *site) {
		s.must(s.write("new/folder/run.sh", agentapi.Create, "one\n"))
		s.refused(s.write("new/folder/run.sh", agentapi.Create, "two\n"), "already exists")
		s.must(s.write("new/folder/run.sh", agentapi.Append, "two\n"))
		s.has("new/folder/run.sh", "one\ntwo\n")

		s.must(os.Chmod(s.at("new/folder/run.sh"), 0o750)) //nolint:gosec // a script
		read, err := s.ReadFile(t.Context(), agentapi.FileRead{Path: "work/new/folder/run.sh"})
		s.must(err)
		large := strings.Repeat("several parts of the link\n", 100_000)
		edit := agentapi.FileWrite{Path: "work/new/folder/run.sh", IfSHA256: read.SHA256}
		_, err = s.WriteFile(t.Context(), edit, strings.NewReader(large))
		s.must(err)
		_, err = s.WriteFile(t.Context(), edit, strings.NewReader("stale"))
		s.refused(err, "no longer has the content")
		s.refused(s.write("new/folder/run.sh", "apend", "lost"), "mode is replace, append or create")
		s.refused(s.write("new", agentapi.Replace, "x"), "is a folder")

		_, err = s.WriteFile(t.Context(), agentapi.FileWrite{Path: edit.Path}, io.MultiReader(strings.NewReader(large), brokenReader{}))
		if err == nil {
			t.Error("a write whose content broke off went through")
		}
		s.has("new/folder/run.sh", large)
		if info, err := os.Stat(s.at("new/folder/run.sh")); err != nil || info.Mode().Perm() != 0o750 {
			t.Errorf("the permissions were not kept: %v, %v", info.Mode(), err)
		}
		if left, _ := os.ReadDir(s.at("new/folder")); len(left) != 1 {
			t.Errorf("the folder has %v", left)
		}
	})
}

type brokenReader struct{}

func (brokenReader) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }

func TestOfRivalEditsOneGoesThrough(t *testing.T) {
	t.Parallel()
	s := embeddedSite(t, allowFiles)
	s.put("a", "base")
	read, err := s.ReadFile(t.Context(), agentapi.FileRead{Path: "work/a"})
	s.must(err)
	var edits []<-chan error
	for n := range 8 {
		edits = append(edits, inBackground(func() error {
			_, err := s.WriteFile(t.Context(), agentapi.FileWrite{Path: "work/a", IfSHA256: read.SHA256}, strings.NewReader(fmt.Sprint(n)))
			return err
		}))
	}
	var through string
	for n, edit := range edits {
		if <-edit == nil {
			through += fmt.Sprint(n)
		}
	}
	s.has("a", through)
}

func TestAWritePastTheLimitIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	s := embeddedSite(t, allowFiles)
	request, err := http.NewRequest(http.MethodPost, "http://"+s.Settings.Proxy+agentapi.FileWritePath+"?path=work/huge", brokenReader{})
	s.must(err)
	request.ContentLength = agentapi.MaxWriteBytes + 1
	request.Header = http.Header{"Authorization": {"Bearer " + s.Token("coder")}, "Expect": {"100-continue"}}
	response, err := (&http.Transport{ExpectContinueTimeout: gatewaytest.Patience}).RoundTrip(request)
	s.must(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("got %s", response.Status)
	}
}

const holdWrites = `
allow "reads" {
  endpoints = [endpoint.work]
  verbs     = ["@read"]
}
hold "writes" {
  endpoints = [endpoint.work]
  verbs     = ["write"]
}
`

func TestAHeldWriteShowsADiffAndIsBoundToIt(t *testing.T) {
	onBothBackends(t, holdWrites, func(t *testing.T, s *site) {
		s.put("a.txt", "keep\nold\n")
		held := func(name, content string, meanwhile func()) (shown string, _ error) {
			done := inBackground(func() error { return s.write(name, agentapi.Replace, content) })
			hold := s.AwaitHold()
			body, err := s.Holds.Body(t.Context(), hold.ID)
			s.must(err)
			meanwhile()
			s.Settle(hold, true, "")
			return string(body), <-done
		}
		shown, err := held("a.txt", "keep\nnew\n", func() { s.has("a.txt", "keep\nold\n") })
		if s.must(err); !strings.HasSuffix(shown, "\n keep\n-old\n+new\n") {
			t.Errorf("the approver saw %q", shown)
		}
		s.has("a.txt", "keep\nnew\n")

		_, err = held("a.txt", "agent's", func() { s.put("a.txt", "owner's") })
		s.refused(err, "no longer has the content")
		s.has("a.txt", "owner's")
		_, err = held("b.txt", "agent's", func() { s.put("b.txt", "owner's") })
		s.refused(err, "no longer has the content")
		s.has("b.txt", "owner's")

		large := strings.Repeat("x", 2<<20) + "the end"
		if shown, err = held("large", large, func() {}); shown != large || err != nil {
			t.Errorf("the approver saw %d bytes of %d (%v)", len(shown), len(large), err)
		}
	})
}

func TestWhatAnApproverCannotBeShownIsNotHeld(t *testing.T) {
	t.Parallel()
	s := embeddedSite(t, holdWrites)
	s.refused(s.write("huge", agentapi.Replace, strings.Repeat("x", 32<<20+1)), "send it in parts")
}

func TestAnApprovalFitsOnlyTheSameWrite(t *testing.T) {
	t.Parallel()
	s := embeddedSite(t, holdWrites)
	send := func(content string) string {
		request, err := http.NewRequest(http.MethodPost, "http://"+s.Settings.Proxy+agentapi.FileWritePath+"?path=work/a", strings.NewReader(content))
		s.must(err)
		request.Header = http.Header{"Authorization": {"Bearer " + s.Token("coder")}, "Prefer": {"respond-async"}}
		response, err := http.DefaultTransport.RoundTrip(request)
		s.must(err)
		defer response.Body.Close()
		return fmt.Sprint(response.StatusCode, " ", response.Header.Get("Location"))
	}
	s.put("a", "first")
	got, hold := send("approved"), s.AwaitHold()
	if got != "202 /.wirelatch/holds/"+hold.ID {
		t.Fatalf("got %s", got)
	}
	s.Settle(hold, true, "")
	other := send("another")
	s.put("a", "second")
	if over := send("approved"); !strings.HasPrefix(other, "202") || !strings.HasPrefix(over, "202") {
		t.Errorf("other content got %s, and the same over another file %s", other, over)
	}
	s.put("a", "first")
	if got := send("approved"); got != "200 " {
		t.Errorf("the approved write got %s", got)
	}
	s.has("a", "approved")
}

func TestSecretsStayOutOfReplies(t *testing.T) {
	const secret = "sk-live-0123456789"
	credential := fmt.Sprintf("credential \"token\" \"api\" { secret = file(%q) }\n", gatewaytest.File(t, secret))
	test := func(t *testing.T, s *site) {
		text := "token: " + secret + "\n"
		s.put("settings.yml", text)
		s.put("names/"+secret, "")
		whole, err := s.ReadFile(t.Context(), agentapi.FileRead{Path: "work/settings.yml"})
		if s.must(err); !strings.HasPrefix(string(whole.Content), "token: [redacted]") || len(whole.Content) != len(text) || !whole.Redacted || whole.SHA256 != "" {
			t.Errorf("got %q, redacted %v, digest %q", whole.Content, whole.Redacted, whole.SHA256)
		}
		for offset := range int64(len(text)) {
			part, err := s.ReadFile(t.Context(), agentapi.FileRead{Path: "work/settings.yml", Offset: offset, Length: 1})
			if s.must(err); part.Content[0] != whole.Content[offset] {
				t.Fatalf("byte %d by itself is %q", offset, part.Content)
			}
		}
		if got := s.paths(s.ListFiles(t.Context(), agentapi.FileList{Path: "work/names"})); got != "names/[redacted]" {
			t.Errorf("the listing shows %s", got)
		}
		s.refused(s.write("settings.yml", agentapi.Replace, "# edited\n"+string(whole.Content)), "would be lost")
		s.has("settings.yml", text)
		s.must(s.write("about.md", agentapi.Replace, "Secrets print as [redacted]."))
	}
	onBothBackends(t, allowFiles+credential, test)
	t.Run("the backend's own", func(t *testing.T) {
		s := remoteSite(t, allowFiles+`
			endpoint "tool" "show" { backend = "laptop" }
			allow "show" {
			  endpoints = [endpoint.show]
			  verbs     = ["run"]
			}`)
		s.join()
		ceiling, err := os.ReadFile(s.ceiling)
		s.must(err)
		s.must(os.WriteFile(s.ceiling, []byte(string(ceiling)+credential+`
			endpoint "tool" "show" {
			  command = ["cat"]
			  reads   = [endpoint.work]
			}`), 0o600))
		test(t, s)
		output, err := s.RunTool(t.Context(), agentapi.ToolCall{Tool: "show", Args: []string{"work/settings.yml"}})
		if s.must(err); !strings.HasPrefix(string(output.Stdout), "token: [redacted]") {
			t.Errorf("the tool printed %q", output.Stdout)
		}
	})
}

func TestANoteRidesOnTheNextReply(t *testing.T) {
	t.Parallel()
	s := embeddedSite(t, allowFiles)
	s.must(s.LeaveNote(t.Context(), access.Note{Agent: "coder", By: "owner", Text: "use the other branch"}))
	for _, want := range []string{"use the other branch", ""} {
		if info, err := s.StatFile(t.Context(), agentapi.FileStat{Path: "work"}); err != nil || info.Note != want || !strings.Contains(s.AuditText(), info.AuditID) {
			t.Errorf("got %+v (%v), want the note %q", info.Receipt, err, want)
		}
	}
}

func TestALocalWriteIsJudgedAndNotCarriedOut(t *testing.T) {
	t.Parallel()
	s := embeddedSite(t, holdWrites+`
		endpoint "files" "box" {
		  root     = "/home/agent/project"
		  on_agent = true
		}
		allow "sources" {
		  endpoints = [endpoint.box]
		  verbs     = ["write"]
		  targets   = ["src/**"]
		}`)
	judge := func(path string) (agentapi.Judged, error) {
		return s.JudgeWrite(t.Context(), agentapi.LocalWrite{Path: path, Tool: "Edit", Change: "+a line"})
	}
	for path, want := range map[string]string{"/home/agent/project/src/a.go": "box", "/home/agent/project2/a.go": ""} {
		if got, err := judge(path); err != nil || got.Endpoint != want {
			t.Errorf("%s: got %+v, %v", path, got, err)
		}
	}
	for path, words := range map[string]string{
		"/home/agent/project/Makefile": "denied write Makefile", "/home/agent/PROJECT/Makefile": "denied write Makefile",
		"/home/agent/.ssh/config": "never reachable", s.ConfigPath: "never reachable", "src/a.go": "absolute", "/home/agent/project/src/../x": "cannot have ..",
	} {
		_, err := judge(path)
		s.refused(err, words)
	}
	_, err := s.WriteFile(t.Context(), agentapi.FileWrite{Path: "box/src/a.go"}, strings.NewReader("x"))
	s.refused(err, "on the agent's own machine")

	done := inBackground(func() error {
		_, err := judge(s.at("a.go"))
		return err
	})
	hold := s.AwaitHold()
	if body, _ := s.Holds.Body(t.Context(), hold.ID); string(body) != "+a line" {
		t.Errorf("the approver saw %q", body)
	}
	s.Settle(hold, true, "")
	s.must(<-done)
	if _, err := os.Stat(s.at("a.go")); err == nil {
		t.Error("the gateway wrote the file")
	}
}
