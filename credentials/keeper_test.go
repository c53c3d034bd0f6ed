package credentials

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A rotating source takes a second to give a new value, which lasts a minute.
type rotating struct {
	fetches atomic.Int64
	broken  atomic.Bool
}

func nth(n int64) string { return fmt.Sprintf("rotating-value-%06d", n) }

func (*rotating) String() string { return "rotating" }

func (r *rotating) Fetch(ctx context.Context) (string, time.Duration, error) {
	n := r.fetches.Add(1)
	time.Sleep(time.Second)
	if r.broken.Load() {
		return "", 0, errors.New("no longer " + nth(1))
	}
	return nth(n) + "\r\n", time.Minute, ctx.Err()
}

func expectRead(t *testing.T, keeper *Keeper, source Source, want string) {
	t.Helper()
	if got, err := keeper.Read(t.Context(), source); got.Reveal() != want || err != nil {
		t.Errorf("read %q, %v; want %q", got.Reveal(), err, want)
	}
}

func TestReadersShareOneFetchUntilItIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keeper, source := new(Keeper), new(rotating)
		var readers sync.WaitGroup
		for i := range 20 {
			readers.Go(func() { expectRead(t, keeper.For(fmt.Sprint(i%2)), source, nth(1)) })
		}
		readers.Wait()
		time.Sleep(59 * time.Second)
		expectRead(t, keeper, source, nth(1))
		time.Sleep(time.Second)
		expectRead(t, keeper, source, nth(2))
	})
}

func TestAFetchOutlivesItsReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keeper, source := new(Keeper), new(rotating)
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := keeper.Read(impatient, source); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the reader got %v", err)
		}
		expectRead(t, keeper, source, nth(1))
	})
}

func TestAFailingSourceDeniesAndIsNotFlooded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keeper, source := new(Keeper), new(rotating)
		expectRead(t, keeper, source, nth(1))
		source.broken.Store(true)
		time.Sleep(time.Minute)
		for range 100 {
			if got, err := keeper.Read(t.Context(), source); got.Reveal() != "" || fmt.Sprint(err) != "reading rotating: no longer [redacted]" {
				t.Fatalf("read %q, %v", got.Reveal(), err)
			}
		}
		source.broken.Store(false)
		time.Sleep(retryAfter)
		expectRead(t, keeper, source, nth(3))
	})
}

func TestDoubtEndsOnlyAValueThatIsNotNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keeper, source := new(Keeper).For("api"), new(rotating)
		expectRead(t, keeper, source, nth(1))
		keeper.Doubt()
		expectRead(t, keeper, source, nth(1))
		time.Sleep(doubtAfter)
		keeper.root().For("other").Doubt()
		expectRead(t, keeper, source, nth(1))
		keeper.Doubt()
		expectRead(t, keeper, source, nth(2))
	})
}

func TestMemoryIsBoundedUnderRotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rotations = 500
		keeper, source := new(Keeper), new(rotating)
		expectRead(t, keeper, fixed("never-rotated"), "never-rotated")
		for n := range int64(rotations) {
			expectRead(t, keeper.For("api"), source, nth(n+1))
			keeper.Remember(fmt.Sprintf("loose-%06d", n+1))
			time.Sleep(time.Minute)
		}
		for text, want := range map[string]bool{
			"never-rotated": true,
			nth(rotations):  true, nth(rotations - valuesPerSource + 1): true, nth(rotations - valuesPerSource): false,
			fmt.Sprintf("loose-%06d", rotations-looseValues+1): true, fmt.Sprintf("loose-%06d", rotations-looseValues): false,
		} {
			if keeper.Reveals("a "+text) != want {
				t.Errorf("%s remembered: %v, want %v", text, !want, want)
			}
		}
	})
}

func TestACredentialScrubsOnlyWhatItMaySend(t *testing.T) {
	keeper := new(Keeper)
	keeper.Remember("postgres")
	for _, value := range []string{"the-api-token", "a key\nfile", `{"a":"document"}`} {
		keeper.For("api").Remember(value)
	}
	text := "postgres, the-api-token, a key\nfile, " + `{"a":"document"}`
	if got, want := keeper.For("api").Secrets().Replace(text), strings.Replace(text, "the-api-token", Placeholder("api"), 1); got != want {
		t.Errorf("the agent gets %q, want %q", got, want)
	}
	if got := keeper.Redact(text); got != "[redacted], [redacted], [redacted], [redacted]" {
		t.Errorf("the log gets %q", got)
	}
}

func TestASecretThatIsSentIsScrubbedWhateverItLooksLike(t *testing.T) {
	for _, secret := range []string{"{3f2504e0-4f89-41d3-9a0c}", `{"a":"document"}`, "two lines\nof secret"} {
		t.Setenv("SECRET", secret)
		for _, signer := range []RequestSigner{APIKey{Secret: Env("SECRET")}, Basic{Secret: Env("SECRET")}} {
			keeper := new(Keeper).For("api")
			if err := signer.Sign(keeper, httptest.NewRequestWithContext(t.Context(), "GET", "/", nil)); err != nil {
				t.Fatal(err)
			}
			if got := keeper.Echoes().Replace(secret); got != Placeholder("api") {
				t.Errorf("%T: the agent gets %q", signer, got)
			}
		}
	}
	keeper := new(Keeper)
	if other := keeper.For("other").Remember("{3f2504e0-4f89-41d3-9a0c}"); !keeper.For("api").Echoes().Contains(other.Reveal()) {
		t.Error("another credential's secret passes for starting with a brace")
	}
}

func BenchmarkReveals(b *testing.B) {
	keeper := new(Keeper)
	for n := range int64(looseValues) {
		keeper.Remember(nth(n))
	}
	b.ReportAllocs()
	for b.Loop() {
		keeper.Reveals("SELECT abalance FROM pgbench_accounts WHERE aid = 123456")
	}
}
