package examples_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/explain"
	"github.com/wirelatch/wirelatch/internal/lint"
	"github.com/wirelatch/wirelatch/internal/policyfile"
	"github.com/wirelatch/wirelatch/internal/starter"
)

// exemplary requires what a user's CI would: fmt --check, check --strict and test --strict.
func exemplary(t *testing.T, path string) {
	cfg, warnings, err := lint.Check(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, warning := range warnings {
		t.Error(warning)
	}
	if report := explain.RunTests(cfg); len(report.Tests) == 0 || report.Failed > 0 || len(report.Unreached) > 0 {
		t.Error(report)
	}
	if changed, err := policyfile.Format(path); err != nil || len(changed) > 0 {
		t.Errorf("%d files are not formatted (%v)", len(changed), err)
	}
}

func TestExamples(t *testing.T) {
	entries, err := os.ReadDir(".")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if entry.IsDir() || strings.HasSuffix(entry.Name(), ".hcl") {
			t.Run(entry.Name(), func(t *testing.T) { exemplary(t, entry.Name()) })
		}
	}
}

func TestPresets(t *testing.T) {
	for _, name := range starter.PresetNames() {
		t.Run(name, func(t *testing.T) { exemplary(t, filepath.Join("../internal/starter/presets", name+".hcl")) })
	}
}
