package scratchpg

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
)

// StartPooler puts PgBouncer, in session mode, in front of the server for one
// role. The result's address and URLs are the pooler's.
func (s *Server) StartPooler(ctx context.Context, user, password, settings string) (*Server, error) {
	return start(ctx, func(pooler *Server) (*url.Userinfo, []string, error) {
		users, ini := filepath.Join(pooler.Dir, "users"), filepath.Join(pooler.Dir, "pgbouncer.ini")
		if err := WriteFile(users, fmt.Appendf(nil, "%q %q\n", user, password)); err != nil {
			return nil, nil, err
		}
		err := WriteFile(ini, fmt.Appendf(nil, `[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = session
%s
`, s.Port, pooler.Port, users, settings))
		return url.UserPassword(user, password), []string{"pgbouncer", ini}, err
	})
}
