package tunnel_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// testRun confines a command on a joined machine, and then takes its tunnel away.
func testRun(t *testing.T, w *world, _, _ *machine) {
	m := w.newMachine(t, 1500)
	code := strings.TrimSpace(w.operate(t, "peer", "add", "coder", "--name", "confined", "--join"))
	m.says(t, "wirelatch join "+code+"; wg-quick up "+boxDir+"wirelatch.conf; mkdir project; mkfifo project/go", "")
	result := m.begin(t, `cd project; wirelatch run coder -- sh -c '
		psql -XAt -c "select item from orders"; curl -sSf -H "Authorization: Bearer $API_TOKEN" https://api.test/; echo; env -u HTTPS_PROXY -u https_proxy curl -sSf -H "Authorization: Bearer $API_TOKEN" https://api.test/; echo
		grep -rs PrivateKey ~/.config; touch ready; read x <go
		curl -s -m 5 https://api.test/ || psql -XAt -c "select 1" 2>/dev/null || echo cut off'`)
	gatewaytest.Eventually(t, "the command to start", func() bool {
		_, err := os.Stat(filepath.Join(m.Dir, "project", "ready"))
		return err == nil || len(result) > 0
	})

	// The machine's router, which is this test's own namespace, takes the gateway's address.
	must(t, exec.Command("ip", "address", "add", "198.18.0.1/32", "dev", "lo").Run())
	t.Cleanup(func() { must(t, exec.Command("ip", "address", "del", "198.18.0.1/32", "dev", "lo").Run()) })
	var reached atomic.Int32
	for _, address := range []string{"198.18.0.1:6432", "198.18.0.1:6480"} {
		listener, err := net.Listen("tcp", address)
		must(t, err)
		defer listener.Close()
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				reached.Add(1)
				conn.Close()
			}
		}()
	}
	if len(result) == 0 {
		m.says(t, "wg-quick down "+boxDir+"wirelatch.conf; echo >project/go", "")
	}
	if output := <-result; output != "teapot\nhost api.test, logged in true\nhost api.test, logged in true\ncut off\n" {
		t.Errorf("the command printed %q", output)
	}
	m.fails(t, "cd project; wirelatch run coder -- true", "the tunnel is down")
	if n := reached.Load(); n != 0 {
		t.Errorf("%d connections took the default route", n)
	}
	m.says(t, "cat </dev/tcp/198.18.0.1/6480", "")
	if reached.Load() == 0 {
		t.Error("the default route does not lead to the listener, so nothing was tested")
	}
}
