package kube_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/kubetest"
)

// BenchmarkKubectl times whole commands, straight and through the gateway in turn.
func BenchmarkKubectl(b *testing.B) {
	ns := kubetest.New(b)
	for i := range 5000 {
		ns.Must(b, "POST", ns.Path("pods"), fmt.Sprintf(`{"metadata":{"name":"pod-%d"},"spec":{"containers":[{"name":"main","image":"none"}]}}`, i))
	}
	a := startWith(b, ns, tokenEndpoint(b, ns, ns.URL)+allowRead)
	direct := *a
	direct.environ = []string{"HOME=" + b.TempDir(), "KUBECONFIG=" + operatorKubeconfig(b, ns, "token: "+kubetest.Token)}
	for name, line := range map[string]string{"one-pod": "get pod pod-1", "5000-pods": "get pods", "5000-pods-json": "get pods -o json"} {
		b.Run(name, func(b *testing.B) {
			var took [2]time.Duration
			for b.Loop() {
				for i, client := range []*agent{&direct, a} {
					started := time.Now()
					if r := <-client.begin(line+" --context prod -n "+ns.Name, ""); r.err != nil {
						b.Fatal(r.output)
					}
					took[i] += time.Since(started)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[0].Seconds()*1000/float64(b.N), "direct-ms")
			b.ReportMetric(took[1].Seconds()/took[0].Seconds(), "times-direct")
		})
	}
}
