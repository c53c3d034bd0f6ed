package audit

import (
	"fmt"
	"math"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// Wherever the disk fills, each author hears the truth about its own record.
func TestRecordsThatShareAWriteEachGetTheirOwnAnswer(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that all are ready at once
	const authors = 8
	for _, room := range []int{0, 100, 700, 1500, math.MaxInt} {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			log := open(t, dir, Options{})
			disk := attachDisk(log)
			disk.set(room, nil)
			var (
				all sync.WaitGroup
				ids [authors]ID
			)
			for i := range authors {
				all.Go(func() { ids[i], _ = log.Decided(t.Context(), allowed("coder", fmt.Sprint("SELECT ", i))) })
			}
			all.Wait()
			if disk.writes >= authors {
				t.Errorf("%d records took %d writes", authors, disk.writes)
			}
			disk.set(math.MaxInt, nil)
			time.Sleep(time.Second)
			verified(t, dir)

			recorded := map[string]ID{}
			for _, record := range readAll(t, dir) {
				if record.Kind == KindDecision {
					recorded[record.Text] = record.ID
				}
			}
			for i, id := range ids {
				if want := recorded[fmt.Sprint("SELECT ", i)]; id != want {
					t.Errorf("room %d: author %d heard %q, and the file has %q", room, i, id, want)
				}
			}
			if some := len(recorded); (some == 0) != (room <= 100) || (some == authors) != (room == math.MaxInt) {
				t.Errorf("room %d held %d records", room, some)
			}
		})
	}
}
