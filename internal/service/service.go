// Package service tells whatever supervises the gateway whether it is ready.
package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

const askTimeout = 5 * time.Second

// Announce tells systemd, if it is waiting to hear, that the gateway is listening.
func Announce() error {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return nil
	}
	conn, err := net.DialUnix("unixgram", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return err
	}
	_, err = io.WriteString(conn, "READY=1")
	return errors.Join(err, conn.Close())
}

// Ask returns why the gateway whose monitor listens at address is not ready, or nil.
func Ask(ctx context.Context, address string) error {
	if address == "" {
		return errors.New(`the gateway has no health checks; add monitor = "127.0.0.1:6489" to its gateway block, and restart it`)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/readyz", nil)
	if err != nil {
		return err
	}
	direct := http.Client{Transport: new(http.Transport), Timeout: askTimeout}
	response, err := direct.Do(request)
	if err != nil {
		return fmt.Errorf("not ready: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 200)) // the status has said enough
	return fmt.Errorf("not ready: %s", strings.TrimSpace(string(reason)))
}
