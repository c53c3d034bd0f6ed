package main

import (
	"context"
	_ "embed"
	"errors"
	"net/http"
	"net/http/cgi" //nolint:gosec // it runs git for a throwaway server
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

//go:embed git.hcl
var gitPolicy string

const perMinute = 60

func alone(work func(context.Context, httpWay) error) func(context.Context, httpWay) ([]step, error) {
	return func(_ context.Context, way httpWay) ([]step, error) {
		return []step{func(ctx context.Context) error { return work(ctx, way) }}, nil
	}
}

func gitHandler(a api) http.Handler {
	program, _ := exec.LookPath("git") // the suite has already run it
	return &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + a.Folder, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=bench"}}
}

func benchGit(ctx context.Context, b *bench) error {
	dir, err := b.tempDir(map[string]string{"noise": string(noise()[:4*mebibyte])})
	if err != nil {
		return err
	}
	git := func(ctx context.Context, way httpWay, lines ...string) (err error) {
		settings := []string{"-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0", "-c", "http.extraHeader=Authorization: Bearer " + way.token}
		for _, line := range lines {
			err = errors.Join(err, runProgram(ctx, way.environ, dir, "git", append(settings, strings.Fields(line)...)...))
		}
		return err
	}
	if err := git(ctx, httpWay{}, "init", "add noise", "commit -m first", "clone --bare . acme/shop.git", "-C acme/shop.git gc"); err != nil {
		return err
	}
	return b.compareAPI(ctx, gitPolicy, api{Name: "git", Folder: dir},
		load{"Clone 4 MiB (clones/min)", perMinute, alone(func(ctx context.Context, way httpWay) error {
			return errors.Join(git(ctx, way, "clone --bare "+way.base+"/acme/shop.git copy"), os.RemoveAll(filepath.Join(dir, "copy")))
		})},
		load{"Commit and push (pushes/min)", perMinute, alone(func(ctx context.Context, way httpWay) error {
			return git(ctx, way, "commit --allow-empty -m next", "push "+way.base+"/acme/shop.git HEAD:refs/heads/agent/work")
		})},
	)
}
