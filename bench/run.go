package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// benchRun times `wirelatch run` from its start to its exit, in a repository.
func benchRun(ctx context.Context, b *bench) error {
	g, err := b.startGateway(ctx, "", nil)
	if err != nil {
		return err
	}
	defer g.stop()
	home, err := os.MkdirTemp("", "wirelatch-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	binary, err := filepath.Abs(b.binary)
	if err != nil {
		return err
	}
	project := filepath.Join(home, "project")
	if err := runProgram(ctx, httpWay{}, home, "git", "init", project); err != nil {
		return err
	}
	fmt.Println()
	printRow([]string{b.heading + " (ms)", "median", "99th", "slowest"})
	printRow([]string{"---", "--:", "--:", "--:"})
	for _, line := range []string{"version", "run bench --unconfined -- true", "run bench -- true"} {
		var seconds []float64
		for end := time.Now().Add(b.duration); len(seconds) == 0 || time.Now().Before(end); {
			command := exec.CommandContext(ctx, binary, strings.Fields(line)...)
			command.Dir, command.Env = project, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "WIRELATCH_CONFIG=" + filepath.Join(g.dir, "wirelatch.hcl")}
			started := time.Now()
			if output, err := command.CombinedOutput(); err != nil {
				return fmt.Errorf("wirelatch %s: %w\n%s", line, err, output)
			}
			seconds = append(seconds, time.Since(started).Seconds())
		}
		printLatencies("wirelatch "+line, seconds)
	}
	return nil
}
