package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/agent/client"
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
	root, err := os.MkdirTemp("", "wirelatch-bench-files-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	if err := errors.Join(os.Mkdir(filepath.Join(root, "app"), 0o700), os.WriteFile(filepath.Join(root, "app", "main.go"), []byte(strings.Repeat("// a line of code\n", 114)), 0o600)); err != nil {
		return err
	}
	g, err := b.startGateway(ctx, fmt.Sprintf(filesPolicy, root), map[string]string{"token": benchPassword})
	if err != nil {
		return err
	}
	defer g.stop()
	agent := client.New(g.env["WIRELATCH_URL"], g.env["WIRELATCH_TOKEN"], nil)

	var reads []float64
	for end := time.Now().Add(b.duration * time.Duration(b.rounds)); time.Now().Before(end); {
		began := time.Now()
		if _, err := agent.ReadFile(ctx, agentapi.FileRead{Path: "work/app/main.go"}); err != nil {
			return err
		}
		reads = append(reads, 1000*time.Since(began).Seconds())
	}
	fmt.Println()
	printRow([]string{fmt.Sprintf("%s, %d reads (µs)", b.heading, len(reads)), "median", "99th", "slowest"})
	printRow([]string{"---", "--:", "--:", "--:"})
	printLatencies("read 2 KiB", reads)

	fmt.Println()
	printRow([]string{"glob of 100,000 files", "seconds", "peak MiB was", "peak MiB is"})
	printRow([]string{"---", "--:", "--:", "--:"})
	for _, folders := range []int{1000, 1} {
		if work := fmt.Sprintf("%d in each folder", globFiles/folders); b.work.MatchString(work) {
			if err := benchGlob(ctx, g, agent, work, filepath.Join(root, fmt.Sprint("tree", folders)), folders); err != nil {
				return err
			}
		}
	}
	return nil
}

const globFiles = 100_000

func benchGlob(ctx context.Context, g *gateway, agent *client.Client, work, tree string, folders int) error {
	for i := range globFiles {
		folder := filepath.Join(tree, fmt.Sprint("package", i%folders))
		if err := errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, fmt.Sprintf("file%d.go", i)), nil, 0o600)); err != nil {
			return err
		}
	}
	before, began, found := g.peakMiB(), time.Now(), 0
	for page := (agentapi.FileEntries{Truncated: true}); page.Truncated; found += len(page.Entries) {
		var err error
		if page, err = agent.GlobFiles(ctx, agentapi.FileGlob{Pattern: "work/" + filepath.Base(tree) + "/**/*.go", After: page.Next}); err != nil {
			return err
		}
	}
	if found != globFiles {
		return fmt.Errorf("the glob found %d files of %d", found, globFiles)
	}
	printRow([]string{work, fmt.Sprintf("%.2f", time.Since(began).Seconds()), before, g.peakMiB()})
	return nil
}

// peakMiB is the most memory that the gateway has had, where Linux can tell.
func (g *gateway) peakMiB() string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", g.process.Process.Pid))
	var kib int
	if _, err := fmt.Sscanf(string(regexp.MustCompile(`VmHWM:.*`).Find(status)), "VmHWM: %d", &kib); err != nil {
		return "unknown"
	}
	return fmt.Sprint(kib >> 10)
}
