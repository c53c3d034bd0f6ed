package agentenv

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestEachAgentHasObjectsOfItsOwn(t *testing.T) {
	for agent, want := range map[string]string{
		"code-bot": "wirelatch-code-bot",
		"code_bot": "wirelatch-code-bot.80306059",
		"Code-Bot": "wirelatch-code-bot.075139d5",
		"bot_":     "wirelatch-bot.ea84b27b",
	} {
		if got := objectName(agent); got != want {
			t.Errorf("objectName(%q) = %q, want %q", agent, got, want)
		}
	}
}

func TestAPodsFilesAreNotWrittenHere(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "in-the-pod")
	env, err := New(load(t, shop), Options{Agent: "a", TTL: time.Hour, Dir: dir, Pod: true})
	if err != nil {
		t.Fatal(err)
	}
	if got := env.Get("SSL_CERT_FILE"); got != dir+"/bundle.pem" || env.pod.files["bundle.pem"] == "" {
		t.Errorf("SSL_CERT_FILE is %q, and the bundle has %d bytes", got, len(env.pod.files["bundle.pem"]))
	}
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder was made: %v", err)
	}
	if _, err := New(load(t, shop), Options{Agent: "a", TTL: time.Hour, Dir: "relative", Pod: true}); err == nil {
		t.Error("a relative folder was taken for a path in the pod")
	}
}
