package approvals_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/internal/store"
)

type queue struct {
	*approvals.Queue
	t *testing.T
}

// withQueue runs test with a clock that jumps whenever all is idle.
func withQueue(t *testing.T, test func(*testing.T, queue)) {
	synctest.Test(t, func(t *testing.T) {
		db, err := store.Open(t.Context(), t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		test(t, queue{approvals.NewQueue(db), t})
	})
}

func (q queue) open(text string) string {
	hold, err := q.Open(q.t.Context(), text, approvals.Card{Agent: "coder", Text: text}, []byte("body"), time.Minute)
	if err != nil {
		q.t.Error(err)
	}
	return hold.ID
}

// successes counts how many of 40 concurrent attempts report true.
func successes(attempt func(i int) bool) int {
	var (
		group sync.WaitGroup
		count atomic.Int64
	)
	for i := range 40 {
		group.Go(func() {
			if attempt(i) {
				count.Add(1)
			}
		})
	}
	group.Wait()
	return int(count.Load())
}

func TestWhatBecomesOfAHold(t *testing.T) {
	for _, tt := range []struct {
		steps string // ! marks one that must be refused
		want  approvals.Status
	}{
		{"!use", approvals.Pending},
		{"approve !deny !approve", approvals.Approved},
		{"approve use !use withdraw", approvals.Used},
		{"deny !approve !use withdraw", approvals.Denied},
		{"withdraw !approve", approvals.Withdrawn},
		{"approve withdraw !use", approvals.Withdrawn},
		{"sleep !approve", approvals.Expired},
		{"approve sleep !use", approvals.Expired},
		{"approve use sleep", approvals.Used},
	} {
		t.Run(tt.steps, func(t *testing.T) {
			withQueue(t, func(t *testing.T, q queue) {
				ctx, id := t.Context(), q.open("a")
				for step := range strings.FieldsSeq(tt.steps) {
					var err error
					step, refused := strings.CutPrefix(step, "!")
					ok := true
					switch step {
					case "use":
						ok, err = q.Use(ctx, id)
					case "withdraw":
						err = q.Withdraw(ctx, id)
					case "sleep":
						time.Sleep(time.Minute)
					default:
						_, err = q.Vote(ctx, id, approvals.Vote{Approve: step == "approve", By: "operator"})
					}
					if (ok && err == nil) == refused {
						t.Errorf("%s: %v, %v", step, ok, err)
					}
				}
				hold, _ := q.Get(ctx, id)
				body, _ := q.Body(ctx, id)
				pending, _ := q.Pending(ctx)
				live := tt.want == approvals.Pending || tt.want == approvals.Approved
				if hold.Status != tt.want || (string(body) == "body") != live || (len(pending) == 1) != (tt.want == approvals.Pending) {
					t.Errorf("it is %s with body %q, and %d are pending; want %s", hold.Status, body, len(pending), tt.want)
				}
				if (q.open("a") == id) != live {
					t.Errorf("a retry should share the hold only while it is live")
				}
			})
		})
	}
}

func TestRacesHaveOneWinner(t *testing.T) {
	withQueue(t, func(t *testing.T, q queue) {
		ctx := t.Context()
		successes(func(int) bool { return q.open("twin") != "" })
		pending, err := q.Pending(ctx)
		if len(pending) != 1 {
			t.Fatalf("%d holds for one action (%v)", len(pending), err)
		}
		id := pending[0].ID
		var winner atomic.Value
		answers := successes(func(i int) bool {
			_, err := q.Vote(ctx, id, approvals.Vote{Approve: true, By: fmt.Sprint(i)})
			return err == nil && winner.CompareAndSwap(winner.Load(), fmt.Sprint(i))
		})
		uses := successes(func(int) bool {
			used, _ := q.Use(ctx, id)
			return used
		})
		if hold, _ := q.Get(ctx, id); answers != 1 || uses != 1 || hold.AnsweredBy != winner.Load() {
			t.Errorf("%d answers and %d uses; answered by %s, won by %v", answers, uses, hold.AnsweredBy, winner.Load())
		}
		opened := successes(func(i int) bool {
			_, err := q.Open(ctx, fmt.Sprint(i), approvals.Card{Agent: "coder"}, nil, time.Minute)
			return !errors.Is(err, approvals.ErrTooMany)
		})
		if opened != approvals.MaxOpen {
			t.Errorf("%d holds are open", opened)
		}
		time.Sleep(time.Minute)
		q.open("there is room once they have expired")
	})
}

func TestWait(t *testing.T) {
	withQueue(t, func(t *testing.T, q queue) {
		start, answered, silent, changed := time.Now(), q.open("a"), q.open("b"), q.Changed()
		time.AfterFunc(time.Second, func() { _, _ = q.Vote(t.Context(), answered, approvals.Vote{}) })
		if hold, err := q.Wait(t.Context(), answered); hold.Status != approvals.Denied || time.Since(start) != time.Second {
			t.Errorf("%s after %v (%v)", hold.Status, time.Since(start), err)
		}
		<-changed
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := q.Wait(brief, silent); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("when the waiter gives up: %v", err)
		}
		if hold, err := q.Wait(t.Context(), silent); hold.Status != approvals.Expired || time.Since(start) != time.Minute {
			t.Errorf("%s after %v (%v)", hold.Status, time.Since(start), err)
		}
		if _, err := q.Wait(t.Context(), "none"); !errors.Is(err, approvals.ErrUnknown) {
			t.Errorf("for an unknown id: %v", err)
		}
	})
}

func TestFinishedHoldsDoNotPileUp(t *testing.T) {
	for _, tt := range []struct{ size, opened, kept int }{{10, 270, 256}, {100 << 10, 30, 16}} {
		withQueue(t, func(t *testing.T, q queue) {
			oldest := q.open("still waiting")
			for range tt.opened {
				time.Sleep(time.Millisecond)
				if err := q.Withdraw(t.Context(), q.open(strings.Repeat("x", tt.size))); err != nil {
					t.Fatal(err)
				}
			}
			// Beside those kept are the oldest, and the one opened since the last tidying.
			if recent, err := q.Recent(t.Context()); len(recent) != tt.kept+2 || recent[0].ID != oldest {
				t.Errorf("%d cards of %d bytes stay (%v), want %d", len(recent), tt.size, err, tt.kept+2)
			}
		})
	}
}
