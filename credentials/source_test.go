package credentials

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, content := range []string{"s3cret", "s3cret\n", "s3cret ", "s3cret\t\n   \n\n", "\ufeffs3cret\r\n", "\xff\xfes\x003\x00c\x00r\x00e\x00t\x00\r\x00\n\x00"} {
		path := filepath.Join(t.TempDir(), "secret")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		expectRead(t, new(Keeper), File(path), "s3cret")
	}
}

func shell(script string) Command { return Command{Args: []string{"sh", "-c", script}} }

func TestCommand(t *testing.T) {
	keeper := new(Keeper)
	expectRead(t, keeper, Command{Args: []string{"echo", "$HOME; `id`"}}, "$HOME; `id`")
	expectRead(t, keeper, Command{Args: []string{"echo", "another"}}, "another")
	expectRead(t, keeper, Command{Args: []string{"pwd"}, Dir: "/"}, "/")
	for _, value := range []string{"one", "two"} {
		expectRead(t, keeper, Command{Args: []string{"printenv", "GIVEN"}, Env: []string{"GIVEN=" + value}}, value)
	}
	expectRead(t, keeper, shell("cat; echo warning >&2; echo value"), "value")
	for want, command := range map[string]Command{
		"exit status 3":   shell("echo hunter2; echo hunter2 >&2; exit 3"),
		"it is empty":     shell("echo # hunter2"),
		"more than 1 MiB": shell("yes hunter2"),
		"not found":       {Args: []string{"no-such-program", "hunter2"}},
	} {
		_, err := keeper.Read(t.Context(), command)
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("got %q, want %q and no secret", text, want)
		}
	}
}

func TestACommandThatHangsIsEndedWithItsChildren(t *testing.T) {
	command := shell("mkfifo pipe; sleep 60 >pipe & wait")
	command.Dir = t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() {
		_, _, err := command.Fetch(ctx)
		result <- err
	}()
	pipe, err := os.Open(filepath.Join(command.Dir, "pipe"))
	for ; errors.Is(err, os.ErrNotExist); pipe, err = os.Open(filepath.Join(command.Dir, "pipe")) {
		time.Sleep(time.Millisecond)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	cancel()
	if err := <-result; !strings.Contains(fmt.Sprint(err), "did not finish in time") {
		t.Errorf("got %v", err)
	}
	_ = pipe.SetReadDeadline(time.Now().Add(20 * time.Second))
	if _, err := pipe.Read(make([]byte, 1)); os.IsTimeout(err) {
		t.Error("the child still holds the pipe")
	}
}

// Nothing here is dialled.
func TestEgressNeverLeadsThroughAGateway(t *testing.T) {
	egress := Egress{Self: []string{"127.0.0.1:6480"}}
	t.Setenv("WIRELATCH_TOKEN", "agent-token")
	for _, name := range []string{"NO_PROXY", "no_proxy", "https_proxy"} {
		t.Setenv(name, "")
	}
	for _, tt := range []struct {
		proxy, host   string
		used, exposed bool // by a call, and to a command
	}{
		{"http://corporate.test:3128", "login.test", true, true},
		{"http://corporate.test:3128", "127.0.0.1:8200", false, true},
		{"http://corporate.test:3128", "localhost", false, true},
		{"http://coder:other@127.0.0.1:6480", "login.test", false, false},
		{"127.0.0.1:6480", "login.test", false, false},
		{"https://coder:agent-token@gateway.test:443", "login.test", false, false},
	} {
		t.Setenv("HTTPS_PROXY", tt.proxy)
		if proxy, err := egress.proxy(&http.Request{URL: &url.URL{Scheme: "https", Host: tt.host}}); (proxy != nil) != tt.used || err != nil {
			t.Errorf("%s is reached through %v (%v) when HTTPS_PROXY is %s", tt.host, proxy, err, tt.proxy)
		}
		command := shell("printf %s $HTTPS_PROXY")
		command.Egress = egress
		if got, _, err := command.Fetch(t.Context()); (got == tt.proxy) != tt.exposed || err != nil {
			t.Errorf("a command saw %q (%v) when HTTPS_PROXY is %s", got, err, tt.proxy)
		}
	}
}
