package server

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/config"
)

// Polling, unlike file notifications, also sees renames, swapped symlinks and
// network file systems.
const pollInterval = 200 * time.Millisecond

// follow keeps the gate up to date with the configuration and the clock.
func (s *Server) follow(ctx context.Context) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var (
		previous []config.File
		reported string
	)
	for tick := 0; ; tick++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		slow := tick%5 == 0
		if slow {
			s.Gate.Review()
		}
		files, err := config.Read(s.path)
		// A file that is still being written may parse, and lack its denies.
		stable := slices.Equal(files, previous)
		previous = files
		switch {
		case !stable || (reported != "" && !slow):
			continue
		case err == nil && !slices.Equal(files, s.loaded):
			err = s.reload(ctx, files)
		}
		if err == nil {
			reported = ""
		} else if reported != err.Error() {
			reported = err.Error()
			s.Gate.Log.Error("the configuration was not reloaded, and the old one stays in force", "error", s.Gate.Redact(reported))
			s.Gate.Note(ctx, "reload-failed", s.path, reported)
		}
	}
}

func (s *Server) reload(ctx context.Context, files []config.File) error {
	cfg, err := config.Parse(files)
	if err == nil {
		err = s.Gate.Reload(ctx, cfg)
	}
	if err != nil {
		return err
	}
	s.loaded = files
	s.Gate.Log.Info("configuration reloaded", "rules", len(cfg.Rules))
	s.Gate.Note(ctx, audit.EventReload, s.path, digest(files))
	return nil
}

// digest lets the audit log say which policy was in force.
func digest(files []config.File) string {
	hash := sha256.New()
	for _, file := range files {
		hash.Write([]byte(file.Text))
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}
