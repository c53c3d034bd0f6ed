package audit

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestReadAndTailMergeOverlappingChains(t *testing.T) {
	for seed := range uint64(4) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // a repeatable schedule
			dir := t.TempDir()
			var logs []*Log
			var want []string
			for i := range 40 {
				time.Sleep(time.Millisecond)
				if len(logs) == 0 || random.IntN(5) == 0 {
					logs = append(logs, open(t, dir, Options{MaxFileBytes: 4000}))
					continue
				}
				want = append(want, fmt.Sprint(i, strings.Repeat(" ", random.IntN(2)*3000)))
				decide(t, logs[random.IntN(len(logs))], allowed("coder", want[len(want)-1]))
			}
			wantRecords(t, readAll(t, dir), want...)
			for n := range len(want) + 2 {
				got, err := Tail(dir, n)
				must(t, err)
				wantRecords(t, got, want[max(len(want)-n, 0):]...)
			}
		})
	}
}

func TestTailLeavesEarlierLinesUnread(t *testing.T) {
	dir := copyFixture(t)
	path := fileName{1, 3}.in(dir)
	must(t, rewrite(path, func(content string) string { return "damage\n" + content }))

	got, err := Tail(dir, 2)
	must(t, err)
	wantRecords(t, got, EventLoginFailed, EventStart)
	if _, err := Tail(dir, 100); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("Tail across the damage gave %v", err)
	}
	for _, err = range Read(dir) {
	}
	if err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("Read ended with %v", err)
	}
}

func TestFollowAcrossRotationCrashAndRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		log := open(t, dir, Options{MaxFileBytes: 1000})
		var want []string
		write := func(log *Log, n int) {
			for range n {
				want = append(want, fmt.Sprint(len(want)))
				decide(t, log, allowed("coder", want[len(want)-1]))
				time.Sleep(time.Millisecond)
			}
		}
		write(log, 5)

		followed, failed := make(chan Record, 100), make(chan error, 1)
		go func() {
			for record, err := range Follow(t.Context(), dir, 2) {
				if err != nil {
					failed <- err
				} else {
					followed <- record
				}
			}
		}()
		synctest.Wait()
		write(log, 10)
		ticks(2)
		write(log, 1)
		must(t, log.Close())
		appendTo(t, log.writer.file.path, `{"id":"torn`)
		ticks(2)
		restarted, beside := open(t, dir, Options{}), open(t, dir, Options{})
		for range 2 { // the second time, both chains are read from their middles
			write(beside, 1)
			write(restarted, 1)
			write(beside, 1)
			ticks(2)
		}

		var got []Record
		for len(followed) > 0 {
			got = append(got, <-followed)
		}
		wantRecords(t, got, want[3:]...)

		must(t, os.Truncate(beside.writer.file.path, 0))
		if err := <-failed; !strings.Contains(err.Error(), "shrunk") {
			t.Errorf("Follow ended with %v", err)
		}
	})
}
