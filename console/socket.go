// Package console is what people use to run a gateway: the operator API, and
// its client. No agent can reach it, and no agent's token means anything to it.
package console

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

const (
	socketName = "control.sock"

	// maxSocketPath is the least that the supported systems allow.
	maxSocketPath = 103
)

// Listen opens the operator's socket, which the state folder's mode guards.
// The caller must hold the folder's lock.
func Listen(stateDir string) (net.Listener, error) {
	if err := os.Remove(filepath.Join(stateDir, socketName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return atSocket(stateDir, func(path string) (net.Listener, error) {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false) // the path may not last
		return listener, nil
	})
}

// atSocket calls use with a path to the socket that is short enough to bind or dial.
func atSocket[T any](stateDir string, use func(path string) (T, error)) (result T, err error) {
	if path := filepath.Join(stateDir, socketName); len(path) <= maxSocketPath {
		return use(path)
	}
	dir, err := os.Open(stateDir)
	if err != nil {
		return result, err
	}
	defer dir.Close()
	alias := fmt.Sprintf("/proc/self/fd/%d", dir.Fd())
	if _, err := os.Stat(alias); err != nil {
		return result, fmt.Errorf("state_dir is too long for a socket on this system; keep it under %d bytes", maxSocketPath-len(socketName))
	}
	return use(filepath.Join(alias, socketName))
}
