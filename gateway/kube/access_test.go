package kube_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/doctor"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/kubetest"
)

func TestDoctorTriesTheLogin(t *testing.T) {
	t.Parallel()
	ns := kubetest.New(t)
	for want, hcl := range map[string]string{
		"warn it logs in as an administrator": tokenEndpoint(t, ns, ns.URL),
		"ok it logs in":                       tokenEndpoint(t, ns, ns.URL, `impersonate = "nobody"`),
		"fail the API server answered 401":    kubeconfigEndpoint(ns, operatorKubeconfig(t, ns, "token: wrong")),
	} {
		report := doctor.Run(t.Context(), doctor.Options{ConfigPath: gatewaytest.Start(t, hcl).ConfigPath, Timeout: gatewaytest.Patience})
		if !slices.ContainsFunc(report, func(f doctor.Finding) bool { return strings.HasPrefix(string(f.Status)+" "+f.Message, want) }) {
			t.Errorf("want %q in:\n%s", want, report)
		}
	}
}
