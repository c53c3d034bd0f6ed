package tool

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
	"github.com/wirelatch/wirelatch/resources/git"
)

func (l *launch) canWrite() bool { return slices.ContainsFunc(l.views, (*view).canWrite) }

// permits reports whether a running tool may make or remove each ENDPOINT/path. A folder's ends in a slash.
func (l *launch) permits(ctx context.Context, paths []string) bool {
	judged := 0
	for _, v := range l.views {
		var names []string
		for _, whole := range paths {
			if name, ok := strings.CutPrefix(whole, v.root.Endpoint+"/"); ok && v.writes {
				names = append(names, name)
			}
		}
		if name, refused := v.firstRefused(ctx, names); refused {
			l.noteRefused(fmt.Sprintf("%.300q is forbidden or denied, so the tool could not change it; have it write elsewhere", v.root.Show(name)))
			return false
		}
		judged += len(names)
	}
	return judged == len(paths)
}

func (l *launch) noteRefused(note string) {
	l.refusing.Lock()
	defer l.refusing.Unlock()
	if len(l.refusals) < maxNotes && !slices.Contains(l.refusals, note) {
		l.refusals = append(l.refusals, note)
	}
}

func (v *view) firstRefused(ctx context.Context, names []string) (_ string, refused bool) {
	var unsure []string
	for _, name := range names {
		clean, isFolder := strings.CutSuffix(name, "/")
		folded := forbidden.Fold(clean)
		steers := slices.ContainsFunc(v.steering, func(steering string) bool {
			return forbidden.Within(steering, folded) || !isFolder && forbidden.Within(folded, steering)
		})
		if steers || !isFolder && git.IsSteeringName(clean) || v.root.Check(clean) != nil {
			return name, true
		}
		if !v.isOpen(ctx, path.Dir(clean)) {
			unsure = append(unsure, name)
		}
	}
	sights, err := v.root.Sights(ctx, files.Write, unsure)
	for i, name := range unsure {
		if err != nil || !sights[i].Shows() {
			return name, true
		}
	}
	return "", false
}

// isOpen reports whether the policy lets all below a folder be written, which saves asking about each name.
func (v *view) isOpen(ctx context.Context, folder string) bool {
	const maxRemembered = 1024
	open, known := v.open[folder]
	if !known {
		if v.open == nil || len(v.open) == maxRemembered {
			v.open = map[string]bool{}
		}
		sights, err := v.root.Sights(ctx, files.Write, []string{folder + "/"})
		open = err == nil && sights[0] == policy.Open
		v.open[folder] = open
	}
	return open
}
