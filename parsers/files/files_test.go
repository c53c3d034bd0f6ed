package files_test

import (
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
)

func TestGlobs(t *testing.T) {
	for _, tt := range []struct {
		pattern, folder, below string
		matches, deeper        bool
	}{
		{"app/**/*.go", "app", "main.go", true, true},
		{"app/**/*.go", "app", "a/b/c.go", true, true},
		{"app/**/*.go", "app", "a/b", false, true},
		{"*.go", ".", "main.go", true, false},
		{"*/test/*", ".", "a/src", false, false},
		{"app/main.go", "app", "main.go", true, false},
		{`app/\[id].ts`, "app", "[id].ts", true, false},
	} {
		folder, glob, err := files.SplitGlob(tt.pattern)
		if matches, deeper := glob.Match(tt.below); err != nil || folder != tt.folder || matches != tt.matches || deeper != tt.deeper {
			t.Errorf("%s on %s: folder %q, matches %v, deeper %v, %v", tt.pattern, tt.below, folder, matches, deeper, err)
		}
	}
	for _, pattern := range []string{".", "a/[b", "a/**.go", strings.Repeat("*/", 61) + "x"} {
		if _, _, err := files.SplitGlob(pattern); err == nil {
			t.Errorf("%q passed", pattern)
		}
	}
}

func TestTargetsThatCouldNeverMatchShowTheFix(t *testing.T) {
	for target, fix := range map[string]string{"/app/**": "below the endpoint's root", "app/": `"app/**"`, "a/../b": "cannot have ..", "*.{a,b}": "a target of its own"} {
		if _, err := files.Paths.Parse(target); err == nil || !strings.Contains(err.Error(), fix) {
			t.Errorf("%s: got %v", target, err)
		}
	}
}

// What the audit log has of a path must read back as the target that was judged.
func FuzzTargetReadsBack(f *testing.F) {
	for _, seed := range []string{"", "a/b", "**/*", "100%2A", "{a,b}", "Straße/cafe\u0301", "a\u200db", "~/x"} {
		f.Add(seed)
	}
	endpoint := policy.Endpoint{Vocabularies: []*policy.Vocabulary{files.Vocabulary}}
	f.Fuzz(func(t *testing.T, raw string) {
		path, err := files.Clean(raw)
		if err != nil {
			return
		}
		target := files.Target(path)
		if again, err := endpoint.Effect("read", target.String()); err != nil || !again.Target.Equal(target) {
			t.Errorf("%q is recorded as %s, which reads as %v (%v)", raw, target, again.Target, err)
		}
	})
}
