package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/policydiff"
	"github.com/wirelatch/wirelatch/parsers/web"
	"github.com/wirelatch/wirelatch/policy"
)

// benchPolicy times decisions, loading, and a replay of decisions with their outcomes.
func benchPolicy(ctx context.Context, b *bench) error {
	dir, err := b.tempDir(nil)
	if err != nil {
		return err
	}
	printTable(b.heading, "time")
	action := &policy.Action{Agent: "coder", Endpoint: "api", Text: "GET /r3/7", Effects: []policy.Effect{{Verb: "get", Target: web.Paths.Target("r3", "7")}}}
	var side *policydiff.Side
	for _, rules := range []int{10, 1000} {
		path := filepath.Join(dir, "p.hcl")
		text := "agent \"coder\" {}\nendpoint \"http\" \"api\" { hosts = [\"api.example.com\"] }\n" + numberedRules(rules)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return err
		}
		start := time.Now()
		if _, err := config.Load(path); err != nil {
			return err
		}
		printRow([]string{fmt.Sprintf("loading %d rules", rules), figure(milliseconds(time.Since(start))) + " ms"})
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
		printRow([]string{fmt.Sprintf("a decision with %d rules", rules), figure(1000*milliseconds(time.Since(start))/decisions) + " µs"})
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
	printRow([]string{"replaying 1M records, half of them decisions", figure(time.Since(start).Seconds()) + " s"})
	return nil
}

// numberedRules lets everyone read /r0/**, /r1/** and so on, with a rule for each.
func numberedRules(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "allow \"r%d\" {\nendpoints = [endpoint.api]\nverbs = [\"@read\"]\ntargets = [\"/r%[1]d/**\"]\n}\n", i)
	}
	return text.String()
}
