package mcp

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wirelatch/wirelatch/agent/setup"
)

const (
	minSecret      = 20
	maxRequest     = 16 << 20
	headerTimeout  = 15 * time.Second
	sessionTimeout = 24 * time.Hour
)

// Listen refuses any address but loopback, as the secret travels in the clear.
func Listen(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil || !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("cannot serve on %q; give a loopback address such as 127.0.0.1:6490, and run one `wirelatch mcp` on each agent's machine", address)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another port", err)
	}
	return listener, nil
}

// Secret reads what clients must show, and makes it the first time. Any user's process
// can reach a loopback port, but only this user's can read the file.
func Secret(path string) (string, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		secret := rand.Text()
		return secret, setup.WriteSecret(path, []byte(secret+"\n"))
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	secret := strings.TrimSpace(string(text))
	if info.Mode().Perm()&0o077 != 0 || len(secret) < minSecret {
		return "", fmt.Errorf("%s is open to other users, or shorter than %d characters; delete it to get a new one", path, minSecret)
	}
	return secret, nil
}

// Serve speaks Streamable HTTP until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener, secret string) error {
	go s.watch(ctx)
	// The SDK refuses a Host that is not loopback, which stops DNS rebinding.
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s.server },
		&sdk.StreamableHTTPOptions{MaxRequestBodyBytes: maxRequest, SessionTimeout: sessionTimeout})
	server := &http.Server{ReadHeaderTimeout: headerTimeout, IdleTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header["Origin"] != nil || r.Header["Sec-Fetch-Site"] != nil:
			http.Error(w, "wirelatch mcp answers no browser; connect with an MCP client", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+secret)) != 1:
			http.Error(w, "send Authorization: Bearer with the secret in the file that wirelatch mcp named when it started", http.StatusUnauthorized)
		default:
			handler.ServeHTTP(w, r)
		}
	})}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}
