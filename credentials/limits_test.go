package credentials

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// A slow source answers after that long.
type slow time.Duration

func (slow) String() string { return "slow" }

func (s slow) Fetch(ctx context.Context) (string, time.Duration, error) {
	select {
	case <-time.After(time.Duration(s)):
		return "a late secret", time.Minute, nil
	case <-ctx.Done():
		return "", 0, ctx.Err()
	}
}

func TestASourceHasThirtySeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expectRead(t, new(Keeper), slow(30*time.Second-1), "a late secret")
		if _, err := new(Keeper).Read(t.Context(), slow(30*time.Second+1)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestWhatIsKeptToSignIsBounded(t *testing.T) {
	chunk := func(size int) io.Reader {
		return strings.NewReader(fmt.Sprintf("%x;chunk-signature=%s\r\n%s\r\n0;chunk-signature=%[2]s\r\n\r\n", size, unsigned, make([]byte, size)))
	}
	for _, tt := range []struct {
		name, payload string
		body          io.Reader
		want          error
	}{
		{"the largest chunk", signedChunks, chunk(8 << 20), nil},
		{"a larger chunk", signedChunks, chunk(8<<20 + 1), errChunks},
		{"the largest body of no stated length", "", io.LimitReader(zeros{}, 128<<20), nil},
		{"a larger body", "", io.LimitReader(zeros{}, 128<<20+1), errNeedsHash},
	} {
		request := httptest.NewRequest(http.MethodPut, "https://s3.example.com/bucket/key", tt.body)
		var err error
		if tt.payload == "" {
			_, err = hashBody(request)
		} else if err = (&signingScope{"us-east-1", "s3", nil}).sign(request, aws.Credentials{}, tt.payload, time.Now()); err == nil {
			_, err = io.Copy(io.Discard, request.Body)
		}
		if !errors.Is(err, tt.want) {
			t.Errorf("%s: got %v, want %v", tt.name, err, tt.want)
		}
	}
}
