package site

import "net/http"

// Handler is what Serve serves.
func (s *Site) Handler() http.Handler { return s.guard(s.routes(http.NotFoundHandler())) }
