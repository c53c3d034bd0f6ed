package tool

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/resources"
	"github.com/wirelatch/wirelatch/resources/git"
)

const (
	// maxMounts keeps within the arguments that bubblewrap takes.
	maxMounts = 1500
	maxPlans  = 64
	maxNotes  = 10

	// steeringLasts is how long a change to git's global settings may go unnoticed.
	steeringLasts = time.Minute

	refusedPrefix = forbidden.DraftPrefix + "refused-"
)

// A view is one root as one run of a tool sees it.
type view struct {
	root   *resources.Root
	writes bool
	mounts []mount

	config     *config.Config
	generation int      // of the tree, when the tool started
	steering   []string // folded paths below the root

	open map[string]bool // by folder, whether all below it may be written
}

// steering is what git.ReadSteering said of a work tree, and when.
type steering struct {
	paths []string
	stamp string
	read  time.Time
}

func (v *view) plan(ctx context.Context, cfg *config.Config, cacheKey string) (err error) {
	t, err := lockTree(ctx, v.root, cfg)
	if err != nil {
		return err
	}
	defer t.Unlock()
	if v.config, v.generation = cfg, t.generation; v.writes {
		if err := v.findSteering(ctx, t); err != nil {
			return err
		}
	}
	key := fmt.Sprintf("%q %q %v %q", cacheKey, v.root.Endpoint, v.writes, v.steering)
	if v.mounts = t.plans[key]; v.mounts == nil {
		p := &planner{view: v, ctx: ctx}
		if v.mounts = p.plan(t.top); p.err != nil {
			return p.err
		}
	}
	if len(v.mounts) > maxMounts {
		return errNoSandbox(fmt.Sprintf("more than %d paths in %q would have to be hidden, so it needs a smaller root", maxMounts, v.root.Endpoint))
	}
	if t.plans == nil || len(t.plans) > maxPlans {
		t.plans = map[string][]mount{}
	}
	if cacheKey != "" {
		t.plans[key] = v.mounts
	}
	return nil
}

// findSteering lists the files that would make the owner's git run a program.
func (v *view) findSteering(ctx context.Context, t *tree) error {
	fresh, top := map[string]steering{}, forbidden.Fold(v.root.Path)
	for _, name := range append(t.top.workTrees(files.Top), files.Top) {
		folder, stamp := filepath.Join(v.root.Path, name), ""
		for _, part := range []string{".git/config", ".git/hooks"} {
			if info, err := os.Stat(filepath.Join(folder, part)); err == nil {
				stamp += fmt.Sprint(info.ModTime().UnixNano(), info.Size())
			}
		}
		known := t.steering[name]
		if known.stamp != stamp || time.Since(known.read) > steeringLasts {
			read, err := git.ReadSteering(ctx, v.root, folder)
			if err != nil {
				return err
			}
			known = steering{read.Paths(), stamp, time.Now()}
		}
		fresh[name] = known
		for _, steers := range known.paths {
			if steers = forbidden.Fold(steers); forbidden.Within(steers, top) {
				v.steering = append(v.steering, files.Top)
			} else if forbidden.Within(top, steers) {
				v.steering = append(v.steering, strings.TrimPrefix(steers[len(top):], "/"))
			}
		}
	}
	slices.Sort(v.steering)
	t.steering, v.steering = fresh, slices.Compact(v.steering)
	return nil
}

func (v *view) canWrite() bool {
	return slices.ContainsFunc(v.mounts, func(m mount) bool { return m.access == writable })
}

// sweep sets aside what the tool made that the agent could not have written. A mount cannot
// keep a name from being made, so this follows each run that could write and was not guarded.
func (v *view) sweep(ctx context.Context) (notes []string, err error) {
	t, err := lockTree(ctx, v.root, v.config)
	if err != nil {
		return nil, err
	}
	defer t.Unlock()
	// Without an answer from the gateway, the planner still finds the forbidden names.
	p := &planner{view: v, ctx: ctx, sweeping: true}
	p.plan(t.top)
	for i, name := range p.intruders {
		from := filepath.Join(v.root.Path, name)
		to := filepath.Join(filepath.Dir(from), fmt.Sprintf("%s%.6s-%.200s", refusedPrefix, rand.Text(), path.Base(name)))
		failed := os.Rename(from, to)
		if info, _ := os.Lstat(to); info != nil && info.IsDir() {
			failed = os.Chmod(to, 0) // so that nobody's shell finds a repository in it
		}
		if err = errors.Join(err, failed); i < maxNotes {
			notes = append(notes, fmt.Sprintf("%.300q is forbidden or denied, so it was set aside; have the tool write elsewhere", v.root.Show(name)))
		}
	}
	return notes, errors.Join(err, p.err)
}
