package resources

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"os"
	"path"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/forbidden"
)

// MaxShownBytes is the largest file whose content a [Peek] returns.
const MaxShownBytes = 2 << 20

// Absent stands for the digest of a file that does not exist.
const Absent = "absent"

var (
	// Write writes the order's body.
	Write = Op[Change, agentapi.FileWritten]{"write", write}

	// Peek says what a write would replace.
	Peek = Op[string, Former]{"peek", peek}
)

// A Change is a write, and what it takes for granted.
type Change struct {
	Path string
	Mode agentapi.WriteMode

	// Over, if set, is the SHA-256 that the file must have, or [Absent].
	Over string
}

// Former is a file as it is before a write.
type Former struct {
	SHA256  string // or [Absent]
	Size    int64
	Content []byte // if it has no more than [MaxShownBytes]

	// Masked is set if the backend has hidden a secret of its own in Content.
	Masked bool
}

// committing makes comparing a file and changing it one step, among agents. A path has one of them.
var committing [64]sync.Mutex

func peek(ctx context.Context, call *Call, name string) (Former, error) {
	root, err := openToWrite(call, name)
	if err != nil {
		return Former{}, err
	}
	defer root.Close()
	file, err := root.Open(name)
	if IsMissing(err) {
		return Former{SHA256: Absent}, nil
	}
	if err != nil {
		return Former{}, err
	}
	defer file.Close()
	former, err := summarize(ctx, file, MaxShownBytes)
	return former, root.failed(name, err)
}

// summarize closes the file if ctx ends first, since it may be of any size.
func summarize(ctx context.Context, file *os.File, kept int64) (former Former, err error) {
	defer context.AfterFunc(ctx, func() { file.Close() })()
	hash := sha256.New()
	if former.Content, err = io.ReadAll(io.TeeReader(io.LimitReader(file, kept), hash)); err != nil {
		return former, err
	}
	rest, err := io.Copy(hash, file)
	if former.Size = int64(len(former.Content)) + rest; rest > 0 {
		former.Content = nil
	}
	former.SHA256 = hex.EncodeToString(hash.Sum(nil))
	return former, err
}

func openToWrite(call *Call, name string) (*Root, error) {
	if forbidden.Fold(path.Base(name)) == "head" {
		// With it, git takes the folder for a repository, and obeys a config file beside it.
		return nil, Fail(http.StatusForbidden, "Choose another name.", "a file named HEAD would make git take its folder for a repository")
	}
	return call.Root(call.Endpoint, true)
}

// A draft is new content, beside the file that it is for.
type draft struct {
	Change
	root   *Root
	folder int
	name   string
	file   *os.File
	size   int64
}

func write(ctx context.Context, call *Call, change Change) (written agentapi.FileWritten, err error) {
	d := &draft{Change: change, name: forbidden.DraftPrefix + rand.Text()}
	if d.root, err = openToWrite(call, change.Path); err != nil {
		return written, err
	}
	defer d.root.Close()
	if d.folder, err = d.root.parent(change.Path, change.Over == "" || change.Over == Absent); err != nil {
		return written, err
	}
	defer unix.Close(d.folder)

	// What replaces a private file must never be readable by others.
	mode := uint32(0o666)
	if unix.Fstatat(d.folder, path.Base(d.Path), new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) == nil {
		mode = 0o600
	}
	fd, err := openAt(d.folder, d.name, openFlags|unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, mode)
	if err != nil {
		return written, d.root.failed(d.Path, err)
	}
	d.file = os.NewFile(uintptr(fd), d.name)
	defer unix.Unlinkat(d.folder, d.name, 0) //nolint:errcheck // gone already, if it was renamed
	defer d.file.Close()
	if d.size, err = io.Copy(d.file, io.LimitReader(call.Body, agentapi.MaxWriteBytes+1)); err == nil {
		err = d.file.Sync()
	}
	switch {
	case err != nil:
		return written, d.root.failed(d.Path, err)
	case d.size > agentapi.MaxWriteBytes:
		return written, ErrTooLarge()
	}
	turn := &committing[int(sha256.Sum256([]byte(forbidden.Fold(path.Join(d.root.Path, d.Path))))[0])%len(committing)]
	turn.Lock()
	defer turn.Unlock()
	if ctx.Err() != nil {
		return written, context.Cause(ctx)
	}
	return d.commit(ctx)
}

// ErrTooLarge is the failure of a write that is past the limit.
func ErrTooLarge() error {
	return Fail(http.StatusRequestEntityTooLarge, "Nothing was written. Send it in parts, and append all but the first.", "a write has at most %d MiB", agentapi.MaxWriteBytes>>20)
}

func (d *draft) commit(ctx context.Context) (agentapi.FileWritten, error) {
	base := path.Base(d.Path)
	// To be written also if it is only to be replaced, so that its permissions count.
	old, err := d.root.openIn(d.folder, d.Path, unix.O_RDWR|unix.O_APPEND)
	if IsMissing(err) {
		if d.Over != "" && d.Over != Absent {
			return agentapi.FileWritten{}, d.changed()
		}
		// Unlike a rename, a link never replaces what has just appeared. Some file systems have none.
		if err = unix.Linkat(d.folder, d.name, d.folder, base, 0); errors.Is(err, unix.EPERM) || errors.Is(err, errors.ErrUnsupported) {
			err = unix.Renameat(d.folder, d.name, d.folder, base)
		} else if err == nil {
			err = unix.Unlinkat(d.folder, d.name, 0) // before the next commit sees two names
		}
		return agentapi.FileWritten{Size: d.size, Created: true}, d.root.failed(d.Path, err)
	}
	if err != nil {
		return agentapi.FileWritten{}, err
	}
	defer old.Close()
	if d.Mode == agentapi.Create {
		return agentapi.FileWritten{}, d.root.failed(d.Path, unix.EEXIST)
	}
	if d.Over != "" {
		former, err := summarize(ctx, old, 0)
		if err != nil {
			return agentapi.FileWritten{}, d.root.failed(d.Path, err)
		}
		if former.SHA256 != d.Over {
			return agentapi.FileWritten{}, d.changed()
		}
	}
	var stat unix.Stat_t
	size := d.size
	if err = unix.Fstat(int(old.Fd()), &stat); err == nil {
		switch {
		case d.Mode != agentapi.Append:
			err = d.replace(&stat)
		case stat.Nlink > 1:
			return agentapi.FileWritten{}, Fail(http.StatusForbidden, "Replace it instead.", "%s is a hard link, so appending would change another file too", d.root.Show(d.Path))
		default:
			size, err = stat.Size+d.size, d.appendTo(old, stat.Size)
		}
	}
	return agentapi.FileWritten{Size: size}, d.root.failed(d.Path, err)
}

func (d *draft) changed() error {
	return Fail(http.StatusConflict, "Nothing was written. Read it again, and make the change anew.", "%s no longer has the content that this write was meant for", d.root.Show(d.Path))
}

func (d *draft) replace(old *unix.Stat_t) error {
	_ = d.file.Chown(int(old.Uid), int(old.Gid)) // as far as the backend's user may
	if err := d.file.Chmod(os.FileMode(old.Mode & 0o777)); err != nil {
		return err
	}
	return unix.Renameat(d.folder, d.name, d.folder, path.Base(d.Path))
}

// appendTo keeps the file, which another program may have open, and takes back an append that fails.
func (d *draft) appendTo(old *os.File, size int64) error {
	if _, err := io.CopyBuffer(struct{ io.Writer }{old}, io.NewSectionReader(d.file, 0, d.size), make([]byte, 1+min(d.size, 1<<20))); err != nil {
		return errors.Join(cause(err), cause(old.Truncate(size)))
	}
	return old.Sync()
}
