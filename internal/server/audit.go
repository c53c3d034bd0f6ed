package server

import (
	"log/slog"
	"path/filepath"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/sharedaudit"
)

// shareAudit must come before the log is opened, so that the last copy follows its closing.
func (s *Server) shareAudit(settings config.Settings, log *slog.Logger) {
	if s.state.Replica == nil {
		return
	}
	s.shipper = &sharedaudit.Shipper{
		DB: s.state.DB, Dir: settings.AuditDir(), Bookmark: filepath.Join(settings.StateDir, "audit.shipped"),
		Retention: settings.AuditRetention, Log: log,
	}
	s.closers = append(s.closers, s.shipper)
}
