package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi" //nolint:gosec // it runs git for a throwaway server
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/wirelatch/wirelatch/internal/kubetest"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

//go:embed git.hcl
var gitPolicy string

const perMinute = 60

// runProgram gives a program dir as its folder and home, and only the way's environment.
func runProgram(ctx context.Context, way httpWay, dir, program string, args ...string) error {
	command := exec.CommandContext(ctx, program, args...)
	var complaints strings.Builder
	command.Dir, command.Stdout, command.Stderr = dir, io.Discard, &complaints
	command.Env = append([]string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}, way.environ...)
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, &complaints)
	}
	return nil
}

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
	dir, err := os.MkdirTemp("", "wirelatch-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	git := func(ctx context.Context, way httpWay, lines ...string) (err error) {
		settings := []string{"-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0", "-c", "http.extraHeader=Authorization: Bearer " + way.token}
		for _, line := range lines {
			err = errors.Join(err, runProgram(ctx, way, dir, "git", append(settings, strings.Fields(line)...)...))
		}
		return err
	}
	err = errors.Join(
		os.WriteFile(filepath.Join(dir, "noise"), noise()[:4*mebibyte], 0o600),
		git(ctx, httpWay{}, "init", "add noise", "commit -m first", "clone --bare . acme/shop.git", "-C acme/shop.git gc"),
	)
	if err != nil {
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

const (
	kubernetesPolicy = `
credential "token" "prod" { secret = file("token") }
endpoint "kubernetes" "prod" {
  server     = %q
  ca_file    = %q
  credential = credential.prod
}
allow "read" {
  endpoints = [endpoint.prod]
  verbs     = ["@read"]
}
deny "secrets" {
  endpoints = [endpoint.prod]
  targets   = ["*/secrets/**"]
}`
	directKubeconfig = `
current-context: prod
contexts: [{name: prod, context: {cluster: prod, user: prod}}]
clusters: [{name: prod, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: prod, user: {token: %q}}]`
	podsListed = 1000
)

func benchKubernetes(ctx context.Context, b *bench) error {
	defer kubetest.Stop()
	cluster, err := kubetest.Start(testprograms.Place("kubernetes", "etcd"), testprograms.Place("kubernetes", "kube-apiserver"))
	if err != nil {
		return err
	}
	if err := errors.Join(cluster.Create("/api/v1/namespaces", `{"metadata":{"name":"shop"}}`),
		cluster.Create("/api/v1/namespaces/shop/serviceaccounts", `{"metadata":{"name":"default"}}`)); err != nil {
		return err
	}
	for i := range podsListed {
		if err := cluster.Create("/api/v1/namespaces/shop/pods", fmt.Sprintf(`{"metadata":{"name":"web-%d"},"spec":{"containers":[{"name":"main","image":"none"}]}}`, i)); err != nil {
			return err
		}
	}
	g, err := b.startGateway(ctx, fmt.Sprintf(kubernetesPolicy, cluster.URL, cluster.CAFile),
		map[string]string{"token": kubetest.Token, "direct": fmt.Sprintf(directKubeconfig, cluster.URL, cluster.CAFile, kubetest.Token)})
	if err != nil {
		return err
	}
	defer g.stop()
	kubectl := func(line string) func(context.Context, httpWay) ([]step, error) {
		return alone(func(ctx context.Context, way httpWay) error {
			return runProgram(ctx, way, g.dir, testprograms.Place("kubernetes", "kubectl"), strings.Fields(line+" -n shop")...)
		})
	}
	ways := []httpWay{{name: "direct", environ: []string{"KUBECONFIG=direct"}}, {name: "Wirelatch", environ: g.environ()}}
	return b.compareWays(ctx, ways,
		load{"kubectl get pod (commands/min)", perMinute, kubectl("get pod web-1")},
		load{"kubectl get pods, 1,000 (commands/min)", perMinute, kubectl("get pods")},
	)
}
