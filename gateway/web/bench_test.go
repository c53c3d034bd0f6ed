package web_test

import (
	"io"
	"net/http"
	"testing"
)

// These run client, gateway and upstream in one process, for profiles.
func BenchmarkGet(b *testing.B) {
	for name, size := range map[string]int64{"1KB": 1 << 10, "64MB": 64 << 20} {
		f := start(b, setup{rules: allowReads, handler: transferHandler(size)})
		for route, client := range map[string]*http.Client{"direct": f.upstream.Client(), "gateway": f.client(1)} {
			b.Run(name+"/"+route, func(b *testing.B) {
				request := f.request("GET", "/items/7", "", "Authorization: Bearer "+placeholder)
				b.SetBytes(size)
				b.ReportAllocs()
				for b.Loop() {
					response, err := client.Do(request)
					must(b, err)
					if n, _ := io.Copy(io.Discard, response.Body); n != size {
						b.Fatalf("got %s with %d bytes", response.Status, n)
					}
					response.Body.Close()
				}
			})
		}
	}
}
