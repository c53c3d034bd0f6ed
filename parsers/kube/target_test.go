package kube_test

import (
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/policy"
)

func TestWhatAnAllowCovers(t *testing.T) {
	for _, tt := range []struct {
		verbs, targets, line string
		want                 bool
	}{
		{"@read", "", "GET /api/v1/pods", true},
		{"@read", "", "GET /metrics", true},
		{"@read", "", "GET /logs/", false},
		{"@read", "/**", "GET /debug/pprof/heap", false},
		{"@read", "/debug/**", "GET /debug/pprof/heap", true},
		{"@read", "*/*/**", "GET /metrics", false},
		{"@read", "dev/pods/*", "GET /apis", true},
		{"@read", "", "GET " + dev + "/pods/web/exec?command=ls", false},
		{"@read @write", "", "GET " + dev + "/pods/web/proxy", false},
		{"@read", "", "GET " + dev + "/secrets/db", false},
		{"@read", "dev/secret*/*", "GET " + dev + "/secrets", false},
		{"@read", "dev/secrets/*", "GET " + dev + "/secrets", true},
		{"@read", "dev/secrets/*", "GET /api/v1/secrets", false},
		{"@read", "dev/secrets/db", "GET " + dev + "/secrets?fieldSelector=metadata.name=db", true},
		{"@read", "-/nodes/*", "GET /api/v1/nodes", true},
		{"@read", "-/widgets/*", "GET /apis/example.com/v1/widgets", false},
		{"@read", "dev/pods/*", "GET " + dev + "/pods/web/log", false},
		{"@read", "dev/pods/**", "GET " + dev + "/pods/web/log", true},
		{"@write", "dev/**", "POST " + dev + "/serviceaccounts/ci/token", false},
		{"create", "dev/serviceaccounts/*/token", "POST " + dev + "/serviceaccounts/ci/token", true},
		{"@write", "", "PUT /apis/certificates.k8s.io/v1/certificatesigningrequests/me/approval", false},
		{"create", "dev/pods/web-*", "POST " + dev + "/pods", false},
		{"delete", "dev/secrets/*", "DELETE " + dev + "/secrets?dryRun=All", false},
		{"delete", "-/namespaces/*", "DELETE " + dev, false},
		{"delete", "-/namespaces/dev dev/**", "DELETE " + dev, false},
		{"delete", "-/namespaces/dev dev/** dev/secrets/*", "DELETE " + dev, true},
		{"exec", "dev/pods/*", "POST " + dev + "/pods/web/exec", true},
		{"exec", "dev/pods/*/exec", "POST " + dev + "/pods/web/exec", true},
		{"exec", "dev/pods/*/*", "POST " + dev + "/pods/web/exec", true},
		{"proxy", "", "GET /api/v1/nodes/n1/proxy/exec/dev/web/main", false},
	} {
		got := call{line: tt.line}.decide(t, rule(t, policy.Allow, tt.verbs, tt.targets, ""))
		if (got.Verdict == policy.Allow) != tt.want {
			t.Errorf("allow %s on %q: %s is %v (%s)", tt.verbs, tt.targets, tt.line, got.Verdict, got.Reason)
		}
	}
}

func TestWhatADenyTouches(t *testing.T) {
	everything := rule(t, policy.Allow, "@read @write exec attach portforward proxy", "** */secrets/**", "")
	for _, tt := range []struct {
		verbs, targets, line string
		want                 bool
	}{
		{"", "prod/configmaps/keys", "GET /api/v1/configmaps", true},
		{"", "prod/configmaps/keys", "GET " + dev + "/configmaps", false},
		{"get", "dev/configmaps/keys", "GET " + dev + "/configmaps?watch=1", true},
		{"get", "dev/configmaps/keys", "DELETE " + dev + "/configmaps/keys?dryRun=All", true},
		{"", "*/secrets/**", "DELETE " + dev, true},
		{"delete", "dev/pods/web", "POST " + dev + "/pods/web/eviction", true},
		{"", "dev/pods/web", "GET " + dev + "/pods/web/log", true},
		{"", "*/pods/*/exec", "GET " + dev + "/pods/web/exec", true},
		{"", "**/exec", "GET " + dev + "/pods/web/exec", true},
		{"", "*/pods/*/exec", "GET " + dev + "/pods/web", false},
		{"", "*/pods/*/log", "GET " + dev + "/pods/web/exec", false},
		{"", "dev/services/db", "GET " + dev + "/services/db:5432/proxy", true},
		{"", "kube-system/**", "GET /api/v1/nodes/n1/proxy/pods", true},
		{"@write", "", "GET " + dev + "/pods/web/attach", true},
		{"@write", "", "POST /apis/authentication.k8s.io/v1/selfsubjectreviews", false},
		{"", "*/*/** -/**", "GET /apis/apps/v1", false},
		{"", "/**", "GET /api/v1/pods", false},
		{"", "/openapi/**", "GET /openapi/v2", true},
	} {
		got := call{line: tt.line}.decide(t, everything, rule(t, policy.Deny, tt.verbs, tt.targets, ""))
		if (got.Verdict == policy.Deny) != tt.want {
			t.Errorf("deny %s on %q: %s is %v (%s)", tt.verbs, tt.targets, tt.line, got.Verdict, got.Reason)
		}
	}
}

func TestMalformedTargetShowsTheFix(t *testing.T) {
	for target, want := range map[string]string{ //nolint:gosec // targets, not secrets
		"secrets":                    `write "*/secrets/**"`,
		"secrets/**":                 `write "*/secrets/**"`,
		"deploy/web":                 `write "*/deployments/web"`,
		"dev":                        `write "dev/**"`,
		"dev/pods":                   `write "dev/pods/**"`,
		"*/secret/*":                 `write "*/secrets/*"`,
		"**/Secret/**":               `write "**/secrets/**"`,
		"Dev/svc/*":                  `write "dev/services/*"`,
		"dev/networkpolicy/*":        `write "dev/networkpolicies/*"`,
		"dev/deployments.apps/*":     `write "dev/deployments/*"`,
		"dev/nodes/*":                `write "-/nodes/*"`,
		"-/secrets/*":                `write "*/secrets/*"`,
		"dev/pods/*/logs":            `write "dev/pods/*/log"`,
		"dev/pods/*/exec":            `verbs = ["exec"]`,
		"dev/pods/*/eviction":        `verbs = ["delete"]`,
		"dev/pods/web/proxy/metrics": "no more parts",
		"dev//web":                   "segment is empty",
		"/api/v1/secrets":            "no / in front",
		"/dev/pods/*":                "no / in front",
	} {
		_, problems := compile(rule(t, policy.Deny, "@read", target, ""))
		if !problems.HasErrors() || !strings.Contains(problems[0].Summary, want) {
			t.Errorf("%s: got %v, want %s", target, problems, want)
		}
	}
}
