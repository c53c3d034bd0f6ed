package slack_test

import (
	"slices"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/pgtest"
)

// BenchmarkHold times a statement's way to Slack, and a click's way to its result.
func BenchmarkHold(b *testing.B) {
	for name, signed := range map[string]bool{"socket": false, "signed": true} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b, signed, "")
			conn := pgtest.Connect(b, r.DatabaseURL("coder", "db"))
			pgtest.Value(b, conn, "SELECT count(*) FROM orders")
			var toCard, toResult []time.Duration
			for b.Loop() {
				time.Sleep(time.Second) // Slack's pace
				sent, done := time.Now(), make(chan error)
				go func() { done <- conn.Exec(b.Context(), raise).Close() }()
				for len(r.slack.Messages()) == len(toCard) {
					time.Sleep(100 * time.Microsecond)
				}
				toCard = append(toCard, time.Since(sent))
				clicked := time.Now()
				r.click(listed, r.slack.Messages()[len(toResult)], "Approve once")
				if err := <-done; err != nil {
					b.Fatal(err)
				}
				toResult = append(toResult, time.Since(clicked))
			}
			b.ReportMetric(0, "ns/op")
			for unit, times := range map[string][]time.Duration{"median-ms-to-card": toCard, "median-ms-to-result": toResult} {
				slices.Sort(times)
				b.ReportMetric(times[len(times)/2].Seconds()*1000, unit)
			}
		})
	}
}
