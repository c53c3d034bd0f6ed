package audit

import (
	"math"
	"testing"
	"time"
)

// discard leaves only the log's own work to measure.
type discard struct{ storage }

func (discard) Write(p []byte) (int, error) { return len(p), nil }

// BenchmarkAction records a decision and its outcome, as for one pgbench query.
func BenchmarkAction(b *testing.B) {
	entry := allowed("coder", "SELECT abalance FROM pgbench_accounts WHERE aid = 48213;")
	outcome := Outcome{Duration: 87 * time.Microsecond, Rows: 1, Status: "SELECT 1"}
	options := Options{AgentBytesPerSecond: math.MaxInt64}
	record := func(b *testing.B, log *Log) {
		id, err := log.Decided(b.Context(), entry)
		if err != nil {
			b.Error(err)
		}
		log.Finished(id, outcome)
	}

	b.Run("file", func(b *testing.B) {
		log := open(b, b.TempDir(), options)
		b.ReportAllocs()
		for b.Loop() {
			record(b, log)
		}
	})
	b.Run("file-parallel", func(b *testing.B) {
		log := open(b, b.TempDir(), options)
		b.SetParallelism(4)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				record(b, log)
			}
		})
	})
	b.Run("without-write", func(b *testing.B) {
		log := open(b, b.TempDir(), Options{AgentBytesPerSecond: math.MaxInt64, MaxFileBytes: math.MaxInt64})
		log.writer.file.storage = discard{log.writer.file.storage}
		log.writer.ticking.Store(true) // a tick would notice that the file does not grow
		b.ReportAllocs()
		for b.Loop() {
			record(b, log)
		}
	})
}
