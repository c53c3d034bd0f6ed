package jq

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == Command && Work(os.Stdin, os.Stdout) == nil {
		return
	}
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	os.Exit(m.Run())
}

func TestPrograms(t *testing.T) {
	inputs := []Input{{"a", "\ufeff{\"id\": 12345678901234567890}\r\n"}, {"b", `{"id": 1} {"id": 2}`}}
	for _, tt := range []struct {
		job  Job
		want string
	}{
		{Job{Program: ".id"}, "[{12345678901234567890\n } {1\n2\n }]"},
		{Job{Program: "$path", Raw: true}, "[{a\n } {b\nb\n }]"},
		{Job{Program: "length", Slurp: true}, "[{3\n }]"},
		{Job{Program: "$ENV", Slurp: true}, "[{{}\n }]"},
		{Job{Program: ".id[0]"}, "correct the program"},
		{Job{Program: `include "x"; .`}, "not valid"},
		{Job{Program: `"x" * 1000000 | range(20) as $i | .`, Raw: true}, "printed more than 16 MiB"},
		{Job{Program: `"x" * 1000000000 | [., . + .] | length`}, "more than 512 MiB"},
	} {
		tt.job.Inputs = inputs
		if got := fmt.Sprint(Run(t.Context(), tt.job)); !strings.Contains(got, tt.want) {
			t.Errorf("%s: got %.200q, want %q", tt.job.Program, got, tt.want)
		}
	}
}

func TestAnEndlessProgramIsStopped(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := Run(ctx, Job{Program: "def f: f; f", Slurp: true}); err == nil || !strings.Contains(err.Error(), "was stopped") {
		t.Errorf("got %v", err)
	}
}
