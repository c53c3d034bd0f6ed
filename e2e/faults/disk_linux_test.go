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
	disk := g.Path("state")
	g.Must(os.Mkdir(disk, 0o700))
	g.Must(unix.Mount("tmpfs", disk, "tmpfs", 0, "size=32m,mode=0700"))
	t.Cleanup(func() { g.Must(unix.Unmount(disk, unix.MNT_DETACH)) })
	g.Serve()
	return g, func() func() {
		ballast := g.Path("state/ballast")
		if err := os.WriteFile(ballast, make([]byte, 32<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
			t.Fatalf("filling the disk: %v", err)
		}
		return func() { g.Must(os.Remove(ballast)) }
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
	g.Soon("503 Service Unavailable", load.complaints)
	g.Soon(unrecorded+" (SQLSTATE", load.complaints)
	g.Soon(unrecorded, func() string { return other.ask("SELECT 1") })
	g.Has(g.Logs(), "no space left on device")
	g.Has(g.Refuses("holds", "approve", hold.ID), "no space left on device")
	g.Has(g.Refuses("stop", "other"), "the stop is in force", "disk is full")

	free()
	load.goesOn()
	if untold := load.account(); untold != 0 {
		t.Errorf("%d refused writes got upstream", untold)
	}
	if lines := strings.Count(g.Logs(), "could not be recorded"); lines > 10 {
		t.Errorf("the operator was told %d times", lines)
	}
	g.Operate("holds", "approve", hold.ID)
	g.Has(waiting(), "UPDATE 1")
	g.Has(g.Operate("audit", "search", "--kind", "event"), "audit-fault")
	g.Soon("the stop is now stored", g.Logs)
	g.terminate()
	g.exitsCleanly()
	g.Serve()
	g.Has(other.ask("SELECT 1"), "stopped this agent")
}

func TestRestartOnAFullDisk(t *testing.T) {
	t.Parallel()
	g, fill := startOnSmallDisk(t)
	coder := g.agent("coder")
	load := coder.load()
	free := fill()
	g.Soon("cannot write its audit log", load.complaints)
	g.Gateway.Kill()
	load.stop()
	before := g.reached()
	for range 2 { // as a supervisor would
		g.Has(g.Refuses("serve"), "no space left on device")
	}
	g.Has(g.Operate("audit", "verify"), "is intact")

	free()
	g.Serve()
	if load.account(); !maps.Equal(before, g.reached()) {
		t.Error("the restart sent something")
	}
	g.Has(coder.ask("SELECT 1"), "SELECT 1")
	g.terminate()
	g.exitsCleanly()
}
