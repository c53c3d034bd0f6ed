package server

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/policy"
)

const (
	// Polling, unlike file notifications, also sees renames, swapped symlinks
	// and network file systems.
	pollInterval = 200 * time.Millisecond

	// reviewPolls is how often tokens are checked and a failed reload is retried.
	reviewPolls = 5

	// A file that is still being written may parse, and lack its last rules. A
	// change counts once two polls agree on it, and this many if it drops a
	// deny or a hold.
	suspectPolls = 10
)

// A follower is what one poll of the configuration leaves for the next.
type follower struct {
	*Server
	seen      []config.File
	unchanged int    // polls since seen was first read
	reported  string // the failure that the operator was last told of
}

// follow keeps the gate up to date with the configuration and the clock.
func (s *Server) follow(ctx context.Context) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	f := follower{Server: s, seen: s.loaded}
	for tick := 0; ; tick++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if tick%reviewPolls == 0 {
			s.Gate.Review()
			s.Gate.SaveStops(ctx)
		}
		f.poll(ctx)
	}
}

func (f *follower) poll(ctx context.Context) {
	files, err := config.Read(f.path)
	if !slices.Equal(files, f.seen) {
		f.seen, f.unchanged = files, 0
		return
	}
	if f.unchanged++; f.unchanged > 1 && f.unchanged%reviewPolls != 0 {
		return
	}
	if err == nil && !slices.Equal(files, f.loaded) {
		err = f.reload(ctx)
	}
	if f.stale.Store(err != nil); err == nil {
		f.reported = ""
	} else if f.reported != err.Error() {
		f.reported = err.Error()
		f.Gate.Log.Error("the configuration was not reloaded, and the old one stays in force", "error", f.Gate.Redact(f.reported))
		f.Gate.Note(ctx, "reload-failed", f.path, f.reported)
	}
}

func (f *follower) reload(ctx context.Context) error {
	cfg, err := config.Parse(f.seen)
	if err != nil {
		return err
	}
	if f.unchanged < suspectPolls && looksCutShort(cfg, f.Gate.Config()) {
		return nil
	}
	if err := f.Gate.Reload(ctx, cfg); err != nil {
		return err
	}
	f.loaded = f.seen
	f.Gate.Note(ctx, audit.EventReload, f.path, digest(f.loaded))
	f.Gate.Log.Info("configuration reloaded", "rules", len(cfg.Rules))
	return nil
}

// looksCutShort reports whether next is blank or lacks a deny or hold of current.
func looksCutShort(next, current *config.Config) bool {
	kept := map[string]bool{}
	for _, rule := range next.Rules {
		kept[rule.String()] = true
	}
	return len(next.Endpoints) == 0 || slices.ContainsFunc(current.Rules, func(rule *policy.Rule) bool {
		return rule.Verdict != policy.Allow && !kept[rule.String()]
	})
}

// digest lets the audit log say which policy was in force.
func digest(files []config.File) string {
	hash := sha256.New()
	for _, file := range files {
		hash.Write([]byte(file.Text))
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}
