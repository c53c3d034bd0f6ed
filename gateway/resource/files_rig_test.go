package resource_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/backend"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

const allowFiles = `
allow "files" {
  endpoints = [endpoint.work]
  verbs     = ["@read", "@write"]
}
`

// A site is a gateway with the files endpoint "work", and its agent "coder".
type site struct {
	*gatewaytest.Gateway
	*client.Client
	t    *testing.T
	root string

	// The configuration of the machine that has the files.
	ceiling  string
	stopping chan struct{} // of its backend
}

// onBothBackends runs a test with the embedded backend, and with one that dials in.
func onBothBackends(t *testing.T, rules string, test func(*testing.T, *site)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(t, embeddedSite(t, rules)) })
	t.Run("remote", func(t *testing.T) {
		s := remoteSite(t, rules)
		s.join()
		test(t, s)
	})
}

func newSite(t *testing.T, root, endpoint, rules string) *site {
	g := gatewaytest.Start(t, fmt.Sprintf("agent \"coder\" {}\nendpoint \"files\" \"work\" { %s }\n%s", endpoint, strings.ReplaceAll(rules, "ROOT", root)))
	return &site{Gateway: g, Client: client.New("http://"+g.Settings.Proxy, g.Token("coder"), nil), t: t, root: root, ceiling: g.ConfigPath}
}

func embeddedSite(t *testing.T, rules string) *site {
	root := t.TempDir()
	return newSite(t, root, fmt.Sprintf("root = %q", root), rules)
}

func remoteSite(t *testing.T, rules string) *site {
	s := newSite(t, t.TempDir(), `backend = "laptop"`, rules)
	s.ceiling = filepath.Join(t.TempDir(), "backend.hcl")
	return s
}

func (s *site) invite() backend.Code {
	invitation, err := s.InviteBackend(s.t.Context(), "laptop", "owner")
	s.must(err)
	text, err := backend.NewCode(s.t.Context(), s.Settings, "laptop", s.Settings.Proxy, invitation)
	s.must(err)
	code, err := backend.ParseCode(text)
	s.must(err)
	return code
}

// join enrols a backend, which runs until the test ends.
func (s *site) join() {
	code := s.invite()
	s.must(backend.Join(s.ceiling, code, []string{"work=" + s.root}, false))
	s.runBackend(s.ceiling, code.Invitation)
	s.awaitConnections(1)
}

func (s *site) runBackend(path, invitation string) (ended <-chan error) {
	ctx, stop := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() {
		result <- backend.Run(ctx, backend.Options{ConfigPath: path, Invitation: invitation, Stopping: s.stopping, Log: slog.New(slog.DiscardHandler)})
		close(result)
	}()
	s.t.Cleanup(func() {
		stop()
		<-result
	})
	return result
}

func (s *site) awaitConnections(n int) {
	gatewaytest.Eventually(s.t, "the backend to connect", func() bool { return strings.Count(s.Logs(), "a backend has connected") >= n })
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) at(name string) string { return filepath.Join(s.root, name) }

func (s *site) put(name, content string) {
	s.t.Helper()
	s.must(errors.Join(os.MkdirAll(filepath.Dir(s.at(name)), 0o700), os.WriteFile(s.at(name), []byte(content), 0o600)))
}

func (s *site) has(name, want string) {
	s.t.Helper()
	if got, err := os.ReadFile(s.at(name)); err != nil || string(got) != want {
		s.t.Errorf("%s has %.100q (%v), want %.100q", name, got, err, want)
	}
}

func (s *site) cat(name string) (string, error) {
	content, err := s.ReadFile(s.t.Context(), agentapi.FileRead{Path: "work/" + name})
	return string(content.Content), err
}

func (s *site) reads(name, want string) {
	s.t.Helper()
	if got, err := s.cat(name); err != nil || got != want {
		s.t.Errorf("reading %s gave %.100q (%v), want %.100q", name, got, err, want)
	}
}

func (s *site) catError(name string) error {
	_, err := s.cat(name)
	return err
}

func (s *site) write(name string, mode agentapi.WriteMode, content string) error {
	_, err := s.WriteFile(s.t.Context(), agentapi.FileWrite{Path: "work/" + name, Mode: mode}, strings.NewReader(content))
	return err
}

// refused requires a refusal that has the words, and says what to try instead.
func (s *site) refused(err error, words string) {
	s.t.Helper()
	if failure, ok := errors.AsType[*client.Error](err); !ok || !strings.Contains(failure.Message, words) || failure.Hint == "" {
		s.t.Errorf("got %v, want a refusal that says %q", err, words)
	}
}

func (s *site) paths(found agentapi.FileEntries, err error) string {
	s.t.Helper()
	s.must(err)
	var paths []string
	for _, entry := range found.Entries {
		paths = append(paths, strings.TrimPrefix(entry.Path, "work/"))
	}
	return strings.Join(paths, " ")
}

func inBackground(call func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return done
}
