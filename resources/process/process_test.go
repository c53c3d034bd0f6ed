package process_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/resources/process"
)

func TestTheLimitCutsNoSecretInTwo(t *testing.T) {
	const secret = "a-secret-much-longer-than-what-takes-its-place"
	for _, limit := range []int{10, 100, 5000} {
		result, err := process.Run(t.Context(), process.Spec{Argv: []string{"/bin/sh", "-c", "yes " + secret + " | head -n 5000"}, Timeout: time.Minute, MaxOutput: limit})
		if err != nil {
			t.Fatal(err)
		}
		output := result.Output(func(text string) string { return strings.ReplaceAll(text, secret, "x") })
		if !output.Truncated || len(output.Stdout) > limit || strings.Trim(string(output.Stdout), "x\n") != "" {
			t.Errorf("with a limit of %d: %+v", limit, output)
		}
	}
}

func TestLock(t *testing.T) {
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	unlock, err := process.Lock(gone, process.Claim{Path: "/a/b", Exclusive: true}, process.Claim{Path: "/c"})
	if err != nil {
		t.Fatal(err)
	}
	waits := func(claim process.Claim) bool {
		unlock, err := process.Lock(gone, claim)
		if err == nil {
			unlock()
		}
		return errors.Is(err, context.Canceled)
	}
	for claim, want := range map[process.Claim]bool{
		{Path: "/a"}: true, {Path: "/a/B/x"}: true, {Path: "/a/bc"}: false, {Path: "/c/x"}: false, {Path: "/c/x", Exclusive: true}: true,
	} {
		if waits(claim) != want {
			t.Errorf("%+v waits: %v", claim, !want)
		}
	}
	if unlock(); waits(process.Claim{Path: "/", Exclusive: true}) {
		t.Error("a claim outlived its release")
	}
}
