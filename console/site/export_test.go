package site

import "net/http"

// Handler is what Serve serves.
func (s *Site) Handler() http.Handler { return s.guard(s.routes(http.NotFoundHandler())) }

// LimitScan lets a small log stand for a large one.
func (s *Site) LimitScan(bytes int64) { s.scanLimit = bytes }
