package server

import (
	"context"
	"log/slog"
	"path/filepath"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/otlp"
	"github.com/wirelatch/wirelatch/internal/sharedaudit"
)

// addFeed must come before the log is opened, so that the last batch follows its closing.
func (s *Server) addFeed(feed *audit.Feed) {
	s.feeds, s.closers = append(s.feeds, feed), append(s.closers, feed)
}

func (s *Server) shareAudit(settings config.Settings, log *slog.Logger) error {
	if s.state.Replica == nil {
		return nil
	}
	feed, err := sharedaudit.Feed(s.state.DB, settings.AuditDir(), filepath.Join(settings.StateDir, "audit.shipped"), log)
	if err == nil {
		s.addFeed(feed)
	}
	return err
}

func (s *Server) exportAudit(ctx context.Context, settings config.Settings, log *slog.Logger) error {
	feeds, err := otlp.Feeds(ctx, settings, log)
	for _, feed := range feeds {
		s.addFeed(feed)
	}
	return err
}
