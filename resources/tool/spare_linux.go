package tool

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/resources/process"
	"github.com/wirelatch/wirelatch/resources/tool/bridge"
)

const (
	maxSpares  = 4
	spareLasts = 2 * time.Minute
)

// A spare is a sandbox made during one call for the next that needs the same. Starting
// the bridge takes as long as all else. No sandbox is ever used twice.
type spare struct {
	*box
	hostMounts int // /proc/self/mountinfo, as opened before
	expiry     *time.Timer
}

type spareKey [sha256.Size]byte

var spares struct {
	sync.Mutex
	byKey map[spareKey]*spare
}

func (b *bubblewrap) key(maxOutput int) spareKey {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %d", b.args, b.wanted, maxOutput)
	for _, c := range b.copies {
		fmt.Fprintf(hash, " %q", c.version)
	}
	return spareKey(hash.Sum(nil))
}

func (b *bubblewrap) startBridge(maxOutput int) (*box, error) {
	return b.start(process.Spec{Argv: []string{"--", bridge.Path, b.wanted}, MaxOutput: maxOutput})
}

// takeSpare returns nil if there is none.
func takeSpare(key spareKey) *spare {
	spares.Lock()
	defer spares.Unlock()
	s := spares.byKey[key]
	if delete(spares.byKey, key); s != nil {
		s.expiry.Stop()
	}
	return s
}

// makeSpare returns nil if it cannot.
func (b *bubblewrap) makeSpare(key spareKey, maxOutput int) (mounted <-chan struct{}) {
	s := &spare{}
	var err error
	if s.hostMounts, err = unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
		return nil
	}
	if s.box, err = b.startBridge(maxOutput); err != nil {
		unix.Close(s.hostMounts)
		return nil
	}
	spares.Lock()
	defer spares.Unlock()
	if spares.byKey == nil {
		spares.byKey = map[spareKey]*spare{}
	}
	for other, old := range spares.byKey {
		if other == key || spares.byKey[key] == nil && len(spares.byKey) >= maxSpares {
			delete(spares.byKey, other)
			old.expiry.Stop()
			go old.discard()
		}
	}
	spares.byKey[key], s.expiry = s, time.AfterFunc(spareLasts, func() {
		if expired := takeSpare(key); expired != nil {
			expired.discard()
		}
	})
	return s.mounted
}

func (s *spare) discard() {
	unix.Close(s.hostMounts)
	s.box.discard()
}

// claim returns the spare's box if that is as a new one would be, and otherwise ends it.
func (s *spare) claim(ctx context.Context, b *bubblewrap) *box {
	select {
	case <-s.ready:
		if s.fits(b) {
			unix.Close(s.hostMounts)
			return s.box
		}
	case <-ctx.Done():
	}
	go s.discard()
	return nil
}

// fits looks at every mount, since one is dropped, or moves, when its name is changed from outside.
func (s *spare) fits(b *bubblewrap) bool {
	if len(s.handed) != 1+len(b.wanted) || !s.isWaiting() {
		return false
	}
	for _, m := range b.mounts {
		if !m.isIn(s.handed[0]) {
			return false
		}
	}
	changed, err := unix.Poll([]unix.PollFd{{Fd: int32(s.hostMounts), Events: unix.POLLPRI}}, 0) //nolint:gosec // descriptors are small
	return changed == 0 && err == nil
}

// isWaiting is false if the bridge has been killed.
func (s *spare) isWaiting() (waiting bool) {
	raw, err := s.conn.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		_, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
		waiting = err == unix.EAGAIN
	}) == nil && waiting
}

func (m mounting) isIn(top int) bool {
	fd, err := unix.Openat2(top, m.target, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS})
	if err != nil {
		return false
	}
	shown := os.NewFile(uintptr(fd), m.target)
	defer shown.Close()
	var stat unix.Statx_t
	var mount unix.Statfs_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH, 0, &stat) != nil || stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0 ||
		unix.Fstatfs(fd, &mount) != nil || m.writable != (mount.Flags&unix.ST_RDONLY == 0) {
		return false
	}
	if m.source == "" {
		return true
	}
	inside, _ := shown.Stat() // what cannot be read is not the same
	outside, _ := os.Stat(m.source)
	return os.SameFile(inside, outside)
}
