package faults_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func (g *gateway) newestAuditFile() string {
	files, err := filepath.Glob(g.Path("state/audit/*.jsonl"))
	g.Must(err)
	return slices.Max(files)
}

func TestKillUnderLoad(t *testing.T) {
	t.Parallel()
	g := start(t, "")
	revoked := g.agent("coder")
	g.Operate("token", "revoke", "--all")
	coder, stopped := g.agent("coder"), g.agent("other")
	g.Operate("grant", "coder", "--endpoint", "db", "--verb", "delete", "--target", "public.scratch", "--ttl", "1h")
	g.Operate("stop", "other")
	waiting := g.later(func() string { return coder.ask(raise) })
	hold := g.awaitHolds(1)[0]

	load := coder.load()
	for range 3 {
		g.Gateway.Kill()
		// A power cut can tear a line, which a signal cannot be timed to.
		file, err := os.OpenFile(g.newestAuditFile(), os.O_WRONLY|os.O_APPEND, 0)
		g.Must(err)
		_, err = file.WriteString(`{"id":"half a rec`)
		g.Must(err)
		g.Must(file.Close())
		g.Serve()
		load.goesOn()
	}
	load.account()
	g.Has(g.Operate("audit", "verify"), "is intact", "000001-000001.jsonl", "000003-000001.jsonl")

	g.Has(revoked.ask("SELECT 1"), "revoked")
	g.Has(stopped.ask("SELECT 1"), "stopped this agent")
	g.Has(coder.ask("DELETE FROM scratch"), "DELETE 0")
	if reply := waiting(); strings.HasPrefix(reply, "UPDATE") {
		t.Fatal("the held statement ran")
	}

	// An approval outlasts a crash, and so does its having been used.
	g.Operate("holds", "approve", hold.ID)
	g.Gateway.Kill()
	g.Serve()
	g.Has(coder.ask(raise), "UPDATE 1")
	g.Gateway.Kill()
	g.Serve()
	go coder.ask(raise)
	g.awaitHolds(1)
	g.Has(g.db.Value(t, "select '<' || total || '>' from orders"), "<1>")
}

func TestVerifyFindsEachChange(t *testing.T) {
	t.Parallel()
	g := start(t, "")
	g.agent("coder").load().stop()
	g.terminate()
	g.exitsCleanly()
	path := g.newestAuditFile()
	original, err := os.ReadFile(path)
	g.Must(err)
	const at = 50
	for want, changes := range map[string][]func(lines []string) []string{
		filepath.Base(path) + ":51: ": {
			func(l []string) []string { l[at] = strings.Replace(l[at], `"time":"2`, `"time":"1`, 1); return l },
			func(l []string) []string { return slices.Delete(l, at, at+1) },
			func(l []string) []string { l[at], l[at+1] = l[at+1], l[at]; return l },
			func(l []string) []string { return slices.Insert(l, at, l[at-1]) },
		},
		"its end was cut": {
			func(l []string) []string { return l[:at] },
			func(l []string) []string { return append(l[:at], l[at][:20]) }, // as if by a crash
		},
	} {
		for _, change := range changes {
			g.Must(os.WriteFile(path, []byte(strings.Join(change(slices.Collect(strings.Lines(string(original)))), "")), 0o600))
			g.Has(g.Refuses("audit", "verify"), want)
		}
	}
}
