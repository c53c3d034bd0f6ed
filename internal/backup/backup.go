// Package backup copies a state folder to a tar archive, whether or not its
// gateway is running. Unpacked into an empty folder, that is a state folder.
package backup

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/internal/access"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/store"
)

// draftPrefix begins the name of every file in a state folder that is still being written.
const draftPrefix = ".new-"

// A gateway makes these anew.
var leftOut = []string{"lock", "audit-index", store.File + "-wal", store.File + "-shm"}

// Save writes the archive to a new file, which only its owner can read.
func Save(ctx context.Context, settings config.Settings, name string) error {
	file, err := os.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return fmt.Errorf("%w; name a new file, in a folder that this user can write to", err)
	}
	if err := errors.Join(Write(ctx, settings, file), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}

// Write writes the archive, which holds the private keys.
func Write(ctx context.Context, settings config.Settings, to io.Writer) error {
	if err := settings.CheckStateOwner(); err != nil {
		return err
	}
	a := archive{tar.NewWriter(to), settings.StateDir}
	entries, err := os.ReadDir(a.dir)
	if len(entries) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		return fmt.Errorf("there is no state in %s; name the gateway's configuration with -c", a.dir)
	} else if err != nil {
		return err
	}
	// The log goes last, so that it reaches as far as any checkpoint says.
	log := filepath.Base(settings.AuditDir())
	if at := slices.IndexFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == log }); at >= 0 {
		entries = slices.Concat(entries[:at], entries[at+1:], entries[at:at+1])
	}
	if err := a.addAll(ctx, "", entries); err != nil {
		return fmt.Errorf("the backup is incomplete: %w", err)
	}
	return a.Close()
}

type archive struct {
	*tar.Writer
	dir string
}

func (a archive) addAll(ctx context.Context, folder string, entries []fs.DirEntry) error {
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		var err error
		switch {
		case slices.Contains(leftOut, name), strings.HasPrefix(entry.Name(), draftPrefix), entry.Type() == fs.ModeSocket:
		case strings.HasPrefix(name, access.MovedPrefix): // a replica's archive is said to hold no key
		case name == store.File:
			err = a.addDatabase(ctx)
		default:
			err = a.add(ctx, name, filepath.Join(a.dir, name))
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (a archive) addDatabase(ctx context.Context) error {
	draft, err := os.CreateTemp(a.dir, draftPrefix+"backup-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(draft.Close(), store.Snapshot(ctx, a.dir, draft.Name())); err != nil {
		return err
	}
	return a.add(ctx, store.File, draft.Name())
}

// add follows links, as the log may be on a disk of its own. It takes as much of
// a growing file as there was when it was opened.
func (a archive) add(ctx context.Context, name, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header, err := tar.FileInfoHeader(info, "")
	if err != nil {
		return err
	}
	header.Name = name
	if err := a.WriteHeader(header); err != nil {
		return err
	}
	if !info.IsDir() {
		_, err := io.CopyN(a, file, info.Size())
		return err
	}
	entries, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	return a.addAll(ctx, name, entries)
}
