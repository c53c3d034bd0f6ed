package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/policydiff"
	"github.com/wirelatch/wirelatch/parsers/web"
	"github.com/wirelatch/wirelatch/policy"
)

// benchPolicy times decisions, loading, and a replay of decisions with their outcomes.
func benchPolicy(ctx context.Context, b *bench) error {
	dir, err := os.MkdirTemp("", "wirelatch-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	fmt.Println()
	printRow([]string{b.heading, "time"})
	printRow([]string{"---", "--:"})
	action := &policy.Action{Agent: "coder", Endpoint: "api", Text: "GET /r3/7", Effects: []policy.Effect{{Verb: "get", Target: web.Paths.Target("r3", "7")}}}
	var side *policydiff.Side
	for _, rules := range []int{10, 1000} {
		path, text := filepath.Join(dir, "p.hcl"), "agent \"coder\" {}\nendpoint \"http\" \"api\" { hosts = [\"api.example.com\"] }\n"
		for i := range rules {
			text += fmt.Sprintf("allow \"r%d\" {\nendpoints = [endpoint.api]\nverbs = [\"@read\"]\ntargets = [\"/r%[1]d/**\"]\n}\n", i)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return err
		}
		start := time.Now()
		if _, err := config.Load(path); err != nil {
			return err
		}
		printRow([]string{fmt.Sprintf("loading %d rules", rules), time.Since(start).String()})
		if side, err = policydiff.Load(ctx, path, path); err != nil {
			return err
		}
		const decisions = 1_000_000
		start = time.Now()
		for range decisions {
			if side.Policy.Decide(action).Verdict != policy.Allow {
				return errors.New("the action was not allowed")
			}
		}
		printRow([]string{fmt.Sprintf("a decision with %d rules", rules), (time.Since(start) / decisions).String()})
	}
	log, err := audit.Open(dir, audit.Options{AgentBytesPerSecond: math.MaxInt64})
	if err != nil {
		return err
	}
	entry := &audit.Entry{Action: action, Protocol: "http", Decision: side.Policy.Decide(action)}
	for range 500_000 {
		id, err := log.Decided(ctx, entry)
		if err != nil {
			return errors.Join(err, log.Close())
		}
		log.Finished(id, audit.Outcome{Status: "200"})
	}
	if err := log.Close(); err != nil {
		return err
	}
	start := time.Now()
	if _, err := policydiff.Replay(side, side, dir); err != nil {
		return err
	}
	printRow([]string{"replaying 1M records, half of them decisions", time.Since(start).String()})
	return nil
}
