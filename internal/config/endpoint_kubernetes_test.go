package config_test

import (
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/config"
)

func parseKubernetes(attributes string) (*config.Config, error) {
	return config.Parse([]config.File{{Path: "/etc/wirelatch.hcl", Text: `
credential "token" "prod" { secret = env("UNSET") }
credential "password" "shop" { user = "app" }
endpoint "kubernetes" "prod" {
` + strings.ReplaceAll(attributes, ";", "\n") + "\n}"}})
}

func TestKubeconfigIsNotOpenedAtLoad(t *testing.T) {
	cfg, err := parseKubernetes(`kubeconfig = "missing"`)
	if err != nil {
		t.Fatal(err)
	}
	endpoint := cfg.Route(config.NewHost("prod.k8s.wirelatch.internal", "443"))
	if endpoint == nil || endpoint.Kubernetes.Kubeconfig.Path != "/etc/missing" {
		t.Errorf("the alias leads to %+v", endpoint)
	}
}

func TestKubernetesMistakes(t *testing.T) {
	const server = `server = "https://k8s.internal";`
	for attributes, want := range map[string]string{
		``:                                      `or kubeconfig = "PATH"`,
		server:                                  "needs credential",
		server + `credential = credential.shop`: "cannot log in",
		server + `kubeconfig = "a"`:             "remove one or the other",
		server + `context = "a"`:                "part of a kubeconfig",
		`server = "k8s.internal:6443"`:          `is written "https://`,
		`server = "https://me:pw@k8s.internal"`: `is written "https://`,
		`server = "https://*.internal"`:         "one host",
		`kubeconfig = "a"; impersonate_groups = ["a"]`:                       "needs impersonate",
		`kubeconfig = "a";};endpoint "kubernetes" "Prod" {;kubeconfig = "a"`: "already claims",
	} {
		if _, err := parseKubernetes(attributes); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s: got %v, want %s", attributes, err, want)
		}
	}
}
