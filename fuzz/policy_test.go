package fuzz

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/explain"
)

const smallPolicy = `agent "a" {}
endpoint "http" "e" { hosts = ["*.example.com"] }
allow "r" {
  endpoints = [endpoint.e]
  verbs     = ["@read"]
  targets   = ["/a*/**"]
  except    = ["/ab"]
  when      = http.query["n"] != "1" && !contains(["x"], lower(http.method)) || (1 < 2 ? true : false)
}
deny "d" {
  endpoints = [endpoint.e]
  targets   = ["/a/b"]
  reason    = <<-END
    No
  END
}
test "t" {
  request = "GET https://x.example.com/a/b?n=2"
  verdict = "deny"
}
`

// verdicts loads a policy and runs its tests. It returns false if the policy is refused.
func verdicts(t *testing.T, text string) (answers []string, loads bool) {
	cfg, err := config.Parse([]config.File{{Path: "/absent/p.hcl", Text: text}})
	if err != nil {
		if !strings.Contains(err.Error(), "p.hcl:") {
			t.Errorf("the error does not say where: %v", err)
		}
		return nil, false
	}
	reader := explain.NewReader(cfg)
	reader.ReadFile = func(string) ([]byte, error) { return nil, os.ErrNotExist }
	for _, test := range cfg.Tests {
		if reading, err := reader.Read(test.Question); err == nil {
			answers = append(answers, fmt.Sprint(test.Name, ": ", cfg.Policy.Decide(&reading.Action).Verdict))
		}
	}
	slices.Sort(answers)
	return answers, true
}

// A policy is refused with a place, or else gives the same verdicts formatted,
// as Windows saves it, and with its blocks in reverse.
func FuzzPolicyLoading(f *testing.F) {
	presets, err := filepath.Glob("../internal/starter/presets/*.hcl")
	must(f, err)
	for _, path := range presets {
		text, err := os.ReadFile(path)
		must(f, err)
		f.Add(string(text))
	}
	f.Add(smallPolicy)
	f.Fuzz(func(t *testing.T, text string) {
		want, loads := verdicts(t, text)
		if !loads {
			return
		}
		tidy, parsed, err := config.Syntax(config.File{Text: text})
		must(t, err)
		var reversed strings.Builder
		for _, block := range slices.Backward(parsed.Blocks) {
			fmt.Fprintf(&reversed, "%s\n", block.Range().SliceBytes([]byte(tidy)))
		}
		for how, other := range map[string]string{
			"formatted": string(hclwrite.Format([]byte(tidy))), "from Windows": "\ufeff" + strings.ReplaceAll(tidy, "\n", "\r\n"), "in reverse": reversed.String(),
		} {
			if got, loads := verdicts(t, other); !loads || !slices.Equal(got, want) {
				t.Errorf("%s it gives %q (loads: %v), want %q", how, got, loads, want)
			}
		}
	})
}
