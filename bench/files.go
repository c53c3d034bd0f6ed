package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/internal/agentapi"
)

const filesPolicy = `
credential "token" "unused" { secret = file("token") }
endpoint "files" "work" { root = %q }
allow "reads" {
  endpoints = [endpoint.work]
  verbs     = ["@read"]
}
deny "databases" {
  endpoints = [endpoint.work]
  targets   = ["**/*.sqlite"]
}
`

// benchFiles times a small read through the embedded backend, and globs of
// 100,000 files, each of which a deny rule makes the policy judge.
func benchFiles(ctx context.Context, b *bench) error {
	root, err := b.tempDir(map[string]string{"app/main.go": strings.Repeat("// a line of code\n", 114)})
	if err != nil {
		return err
	}
	g, err := b.startGateway(ctx, fmt.Sprintf(filesPolicy, root), map[string]string{"token": benchPassword})
	if err != nil {
		return err
	}
	agent := g.agent()
	err = b.latencies(ctx, task{"read 2 KiB", func(ctx context.Context) error {
		_, err := agent.ReadFile(ctx, agentapi.FileRead{Path: "work/app/main.go"})
		return err
	}})
	if err != nil {
		return err
	}
	b.heading = "glob of 100,000 files"
	for _, folders := range []int{1000, 1} {
		if work := fmt.Sprintf("%d in each folder", globFiles/folders); b.work.MatchString(work) {
			if err := b.timeGlob(ctx, g, work, filepath.Join(root, fmt.Sprint("tree", folders)), folders); err != nil {
				return err
			}
		}
	}
	return nil
}

const globFiles = 100_000

func (b *bench) timeGlob(ctx context.Context, g *gateway, work, tree string, folders int) error {
	if err := writeFiles(tree, emptyFiles(globFiles, folders)); err != nil {
		return err
	}
	agent := g.agent()
	before, began, found := g.pid.memory(peakResident), time.Now(), 0
	for page := (agentapi.FileEntries{Truncated: true}); page.Truncated; found += len(page.Entries) {
		var err error
		if page, err = agent.GlobFiles(ctx, agentapi.FileGlob{Pattern: "work/" + filepath.Base(tree) + "/**/*.go", After: page.Next}); err != nil {
			return err
		}
	}
	if found != globFiles {
		return fmt.Errorf("the glob found %d files of %d", found, globFiles)
	}
	b.printUnder([]string{"seconds", "peak MiB was", "peak MiB is"}, []string{work, figure(time.Since(began).Seconds()), before, g.pid.memory(peakResident)})
	return nil
}

func emptyFiles(count, folders int) map[string]string {
	files := map[string]string{}
	for i := range count {
		files[fmt.Sprintf("package%d/file%d.go", i%folders, i)] = ""
	}
	return files
}
