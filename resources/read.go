package resources

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wirelatch/wirelatch/credentials/scrub"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/parsers/files"
)

// maxSpan leaves room around a reply, where a secret that it cuts may begin or end.
const maxSpan = 8 << 20

// The operations that change nothing.
var (
	Read = Op[Span, agentapi.FileContent]{"read", read}
	Stat = Op[string, agentapi.FileEntry]{"stat", stat}
	Find = Op[Search, agentapi.FileEntries]{"find", find}
)

// A Span is part of a file.
type Span struct {
	Path           string
	Offset, Length int64
}

func read(_ context.Context, call *Call, span Span) (content agentapi.FileContent, err error) {
	root, err := call.Root(call.Endpoint, false)
	if err != nil {
		return content, err
	}
	defer root.Close()
	file, err := root.Open(span.Path)
	if err != nil {
		return content, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return content, root.failed(span.Path, err)
	}
	content.Size, content.Modified = info.Size(), info.ModTime().UTC()
	content.Content = make([]byte, max(0, min(span.Length, maxSpan, content.Size-span.Offset)))
	n, err := file.ReadAt(content.Content, span.Offset)
	if content.Content = content.Content[:n]; errors.Is(err, io.EOF) {
		content.Size, err = span.Offset+int64(n), nil // it has just been cut short
	}
	return content, root.failed(span.Path, err)
}

// ReadMasked reads a span with a margin on each side, so that no secret can be read a piece at a time.
func ReadMasked(span Span, secrets *scrub.Set, read func(Span) (agentapi.FileContent, error)) (agentapi.FileContent, error) {
	margin := int64(secrets.Longest())
	before := max(0, min(margin, span.Offset))
	content, err := read(Span{span.Path, span.Offset - before, before + span.Length + margin})
	got := int64(len(content.Content))
	from, to := min(before, got), min(before+max(0, span.Length), got)
	raw, masked := content.Content[from:to], secrets.Mask(content.Content)[from:to]
	content.Content, content.Redacted = masked, content.Redacted || !bytes.Equal(raw, masked)
	return content, err
}

func stat(_ context.Context, call *Call, name string) (entry agentapi.FileEntry, err error) {
	root, err := call.Root(call.Endpoint, false)
	if err != nil {
		return entry, err
	}
	defer root.Close()
	folder, err := root.parent(name, false)
	if err != nil {
		return entry, err
	}
	defer unix.Close(folder)
	var found unix.Stat_t
	if err := unix.Fstatat(folder, path.Base(name), &found, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return entry, root.failed(name, err)
	}
	if err := root.vet(name, &found); err != nil {
		return entry, err
	}
	return describe(root.Show(name), &found), nil
}

func describe(name string, stat *unix.Stat_t) agentapi.FileEntry {
	entry := agentapi.FileEntry{Path: name, Type: agentapi.TypeSpecial, Mode: fmt.Sprintf("%04o", stat.Mode&0o777), Modified: time.Unix(stat.Mtim.Unix()).UTC()}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		entry.Type, entry.Size = agentapi.TypeFile, stat.Size
	case unix.S_IFDIR:
		entry.Type = agentapi.TypeFolder
	case unix.S_IFLNK:
		entry.Type = agentapi.TypeLink
	}
	return entry
}

// A Search is for what matches a pattern or, with none, for all that is in a folder down to a depth.
type Search struct {
	Folder string
	Glob   files.Glob
	Depth  int
	After  string
}

func (s Search) wants(name string) (visit, enter bool) {
	if s.Folder != files.Top {
		name = name[len(s.Folder)+1:]
	}
	if s.Glob == nil {
		return true, strings.Count(name, "/")+1 < s.Depth
	}
	return s.Glob.Match(name)
}

func find(ctx context.Context, call *Call, search Search) (found agentapi.FileEntries, err error) {
	const entryBytes = 110 // as JSON, without its path
	root, err := call.Root(call.Endpoint, false)
	if err != nil {
		return found, err
	}
	defer root.Close()
	if search.After != "" && search.Folder != files.Top && !strings.HasPrefix(search.After, search.Folder+"/") {
		return found, Fail(http.StatusBadRequest, "Give the next of the page before, unchanged.", "after is not below %s", root.Show(search.Folder))
	}
	found.Entries = []agentapi.FileEntry{}
	room := agentapi.MaxReplyBytes
	err = root.Walk(ctx, search.Folder, Walk{Verb: files.List, After: search.After, Wants: search.wants, Visit: func(e *Entry) error {
		if !e.Sight.Shows() {
			return nil
		}
		stat, err := e.Stat()
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || (err == nil && call.Own.Is(&stat)) {
			return nil
		}
		if err != nil {
			return root.failed(e.Path, err)
		}
		if room -= len(root.Endpoint) + len(e.Path) + entryBytes; room < 0 {
			found.Truncated, found.Next = true, found.Entries[len(found.Entries)-1].Path
			return fs.SkipAll
		}
		found.Entries = append(found.Entries, describe(root.Endpoint+"/"+e.Path, &stat))
		return nil
	}})
	return found, err
}
