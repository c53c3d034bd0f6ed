package faults_test

import (
	"errors"
	"maps"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/pgtest"
)

// startOnSmallDisk returns a gateway, and a way to use up all of its state folder's room.
func startOnSmallDisk(t *testing.T) (_ *gateway, fill func() (free func())) {
	g := prepare(t, pgtest.New(t, schema), "")
	disk := g.path("state")
	g.must(os.Mkdir(disk, 0o700))
	g.must(unix.Mount("tmpfs", disk, "tmpfs", 0, "size=32m,mode=0700"))
	t.Cleanup(func() { g.must(unix.Unmount(disk, unix.MNT_DETACH)) })
	g.serve()
	return g, func() func() {
		ballast := g.path("state/ballast")
		if err := os.WriteFile(ballast, make([]byte, 32<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
			t.Fatalf("filling the disk: %v", err)
		}
		return func() { g.must(os.Remove(ballast)) }
	}
}

func TestFullDiskUnderLoad(t *testing.T) {
	t.Parallel()
	g, fill := startOnSmallDisk(t)
	coder, other := g.agent("coder"), g.agent("other")
	waiting := g.later(func() string { return coder.ask(raise) })
	hold := g.awaitHolds(1)[0]
	load := coder.load()

	free := fill()
	const unrecorded = "the gateway cannot write its audit log"
	g.soon("503 Service Unavailable", load.complaints)
	g.soon(unrecorded+" (SQLSTATE", load.complaints)
	g.soon(unrecorded, func() string { return other.ask("SELECT 1") })
	g.has(g.log(), "no space left on device")
	g.has(g.refuses("holds", "approve", hold.ID), "no space left on device")
	g.has(g.refuses("stop", "other"), "the stop is in force", "disk is full")

	free()
	load.goesOn()
	if untold := load.account(); untold != 0 {
		t.Errorf("%d refused writes got upstream", untold)
	}
	if lines := strings.Count(g.log(), "could not be recorded"); lines > 10 {
		t.Errorf("the operator was told %d times", lines)
	}
	g.run("holds", "approve", hold.ID)
	g.has(waiting(), "UPDATE 1")
	g.has(g.run("audit", "search", "--kind", "event"), "audit-fault")
	g.soon("the stop is now stored", g.log)
	g.terminate()
	g.exitsCleanly()
	g.serve()
	g.has(other.ask("SELECT 1"), "stopped this agent")
}

func TestRestartOnAFullDisk(t *testing.T) {
	t.Parallel()
	g, fill := startOnSmallDisk(t)
	coder := g.agent("coder")
	load := coder.load()
	free := fill()
	g.soon("cannot write its audit log", load.complaints)
	g.kill()
	load.stop()
	before := g.reached()
	for range 2 { // as a supervisor would
		g.has(g.refuses("serve"), "no space left on device")
	}
	g.has(g.run("audit", "verify"), "is intact")

	free()
	g.serve()
	if load.account(); !maps.Equal(before, g.reached()) {
		t.Error("the restart sent something")
	}
	g.has(coder.ask("SELECT 1"), "SELECT 1")
	g.terminate()
	g.exitsCleanly()
}
