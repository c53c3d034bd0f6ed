package audit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on a fake clock, so their durations are exact.

func TestByteRates(t *testing.T) {
	const rate, seconds = 320_000, 10
	text := strings.Repeat("x", 900)
	for _, tt := range []struct {
		name      string
		record    func(t *testing.T, log *Log, i int)
		perSecond int64
	}{
		{"allowed", func(t *testing.T, log *Log, _ int) { decide(t, log, allowed("coder", text)) }, rate},
		{"refused", func(t *testing.T, log *Log, _ int) { decide(t, log, denied("coder", text)) }, rate / 32},
		{"failed logins", func(t *testing.T, log *Log, _ int) {
			must(t, log.Event(t.Context(), EventLoginFailed, "coder", text))
		}, rate / 32},
		{"failed logins under many names", func(t *testing.T, log *Log, i int) {
			must(t, log.Event(t.Context(), EventLoginFailed, fmt.Sprint(i), text))
		}, 4 * rate / 32},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				log := open(t, dir, Options{AgentBytesPerSecond: rate})
				attachDisk(log)
				for i, start := 0, time.Now(); time.Since(start) < seconds*time.Second && i < 10_000; i++ {
					tt.record(t, log, i)
				}
				size, err := wholeSize(fileName{1, 1}.in(dir))
				must(t, err)
				if want := (seconds + 1) * tt.perSecond; size < want*95/100 || size > want*105/100 {
					t.Errorf("%d bytes were written, want about %d", size, want)
				}
			})
		})
	}
}

func TestWaitingHoldsUpNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		log := open(t, dir, Options{AgentBytesPerSecond: 1000})
		start := time.Now()
		ctx, cancel := context.WithCancel(t.Context())
		flood, login := make(chan error), make(chan error)
		go func() {
			_, err := log.Decided(ctx, allowed("flooder", strings.Repeat("x", 100_000)))
			flood <- err
		}()
		go func() { login <- log.Event(t.Context(), EventLoginFailed, "coder", "") }()
		synctest.Wait()

		decide(t, log, allowed("coder", "other agent"))
		must(t, log.Event(t.Context(), EventReload, "coder", ""))
		cancel()
		if err := <-flood; !errors.Is(err, context.Canceled) {
			t.Errorf("the cancelled wait returned %v", err)
		}
		_, err := log.Decided(ctx, allowed("flooder", "refunded"))
		must(t, errors.Join(err, log.Close()))
		if err := <-login; !errors.Is(err, ErrClosed) {
			t.Errorf("the wait across Close returned %v", err)
		}
		if waited := time.Since(start); waited != 0 {
			t.Errorf("waited %v", waited)
		}
		wantRecords(t, readAll(t, dir), "other agent", EventReload, "refunded")
	})
}

func TestLimiterTableIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(1e6, nil)
		for i := range 2 * maxAccounts {
			must(t, l.wait(t.Context(), fmt.Sprint(i), 1))
		}
		if len(l.accounts) != maxAccounts || l.overflow.paidAt != maxAccounts*time.Microsecond {
			t.Errorf("%d accounts, and the rest were charged %v", len(l.accounts), l.overflow.paidAt)
		}
		time.Sleep(burst)
		must(t, l.wait(t.Context(), "newcomer", 1))
		if len(l.accounts) != 1 {
			t.Errorf("%d accounts remain, want the paid-up ones gone", len(l.accounts))
		}
	})
}

func TestFailedLoginsDelayNoAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := open(t, t.TempDir(), Options{AgentBytesPerSecond: 32_000})
		ctx, cancel := context.WithCancel(t.Context())
		for i := range 200 {
			go func() { _ = log.Event(ctx, EventLoginFailed, fmt.Sprint(i), "") }()
		}
		synctest.Wait()
		start := time.Now()
		must(t, log.Event(t.Context(), "hold-approved", "operator", ""))
		if waited := time.Since(start); waited != 0 {
			t.Errorf("waited %v", waited)
		}
		cancel()
		synctest.Wait()
	})
}
