package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"strings"

	"github.com/wirelatch/wirelatch/internal/kubetest"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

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
	podsListed = 5000
)

func benchKubernetes(ctx context.Context, b *bench) error {
	b.atEnd(kubetest.Stop)
	cluster, err := kubetest.Start(testprograms.Place("kubernetes", "etcd"), testprograms.Place("kubernetes", "kube-apiserver"))
	if err != nil {
		return err
	}
	if err := createPods(ctx, cluster); err != nil {
		return err
	}
	startGateway := func(ctx context.Context) (*gateway, error) {
		return b.startGateway(ctx, fmt.Sprintf(kubernetesPolicy, cluster.URL, cluster.CAFile),
			map[string]string{"token": kubetest.Token, "direct": fmt.Sprintf(directKubeconfig, cluster.URL, cluster.CAFile, kubetest.Token)})
	}
	g, err := startGateway(ctx)
	if err != nil {
		return err
	}
	run := func(ctx context.Context, environ []string, line string) error {
		return runProgram(ctx, environ, g.dir, testprograms.Place("kubernetes", "kubectl"), strings.Fields(line+" -n shop")...)
	}
	kubectl := func(line string) func(context.Context, httpWay) ([]step, error) {
		return alone(func(ctx context.Context, way httpWay) error { return run(ctx, way.environ, line) })
	}
	err = b.compareWays(ctx, []httpWay{{name: "direct", environ: []string{"KUBECONFIG=direct"}}, {name: "Wirelatch", environ: g.environ()}},
		load{"kubectl get pod (commands/min)", perMinute, kubectl("get pod web-1")},
		load{"kubectl get pods, 5,000 (commands/min)", perMinute, kubectl("get pods")},
	)
	if err != nil {
		return err
	}
	b.heading = "scale"
	err = b.scale(ctx, job{"kubectl get pods -o json, 500", podsListed / 10, func(ctx context.Context, pods int) (pid, step, error) {
		own, err := startGateway(ctx)
		if err != nil {
			return 0, nil, err
		}
		return own.pid, func(ctx context.Context) error {
			return run(ctx, own.environ(), fmt.Sprint("get pods -o json -l number<", pods))
		}, nil
	}})
	if err != nil {
		return err
	}
	direct, gated := httpWay{name: "direct", base: cluster.URL, token: kubetest.Token}, httpWay{name: "Wirelatch"}
	var errs [4]error
	direct.roots, errs[0] = readRoots(cluster.CAFile)
	gated.roots, errs[1] = readRoots(g.env["SSL_CERT_FILE"])
	gated.proxy, errs[2] = url.Parse(g.env["HTTPS_PROXY"])
	gated.base, errs[3] = outputOf(exec.CommandContext(ctx, testprograms.Place("kubernetes", "kubectl"),
		"config", "view", "--kubeconfig", g.env["KUBECONFIG"], "-o", "jsonpath={.clusters[0].cluster.server}"))
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	return b.compareFeeds(ctx, "watches", watchFeed(cluster, direct), watchFeed(cluster, gated))
}

func createPods(ctx context.Context, cluster *kubetest.Cluster) error {
	if err := errors.Join(cluster.Create("/api/v1/namespaces", `{"metadata":{"name":"shop"}}`),
		cluster.Create("/api/v1/namespaces/shop/serviceaccounts", `{"metadata":{"name":"default"}}`)); err != nil {
		return err
	}
	return inParallel(podsListed, func(i int) error {
		return errors.Join(ctx.Err(), cluster.Create("/api/v1/namespaces/shop/pods",
			fmt.Sprintf(`{"metadata":{"name":"web-%d","labels":{"number":"%[1]d"}},"spec":{"containers":[{"name":"main","image":"none"}]}}`, i)))
	})
}

// watchFeed watches config maps, each of which is an event when it is created.
func watchFeed(cluster *kubetest.Cluster, way httpWay) feed {
	const maps = "/api/v1/namespaces/shop/configmaps"
	return feed{
		way:   way,
		busy:  maps + "?watch=true&resourceVersion=0",
		quiet: maps + "?watch=true&resourceVersion=0&fieldSelector=metadata.name%3Dnever",
		publish: func(_ context.Context, id string) error {
			return cluster.Create(maps, fmt.Sprintf(`{"metadata":{"name":%q}}`, id))
		},
	}
}
