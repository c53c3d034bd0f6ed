// Command bench measures Wirelatch against a direct connection, PgBouncer and, if
// given them, iron-proxy and Claw Patrol, with a policy and the audit log on. Routes take
// turns within each round, so that their ratios hold even when the machine's speed drifts.
// It prints Markdown, and exits with 1 if any suite failed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// A suite starts its servers, and hands each of its comparisons to the bench.
type suite struct {
	name string
	run  func(context.Context, *bench) error
}

var suites = []suite{
	{"postgres", benchPostgres},
	{"memory", benchMemory},
	{"columns", benchColumns},
	{"limits", benchLimits},
	{"statements", benchStatements},
	{"https", benchHTTPS},
	{"holds", benchHolds},
	{"replicas", benchReplicas},
	{"passthrough", benchPassthrough},
	{"protocols", benchProtocols},
	{"streams", benchStreams},
	{"git", benchGit},
	{"aws", benchAWS},
	{"kubernetes", benchKubernetes},
	{"tunnel", benchTunnel},
	{"files", benchFiles},
	{"tools", benchTools},
	{"commands", benchCommands},
	{"exec", benchExec},
	{"policy", benchPolicy},
	{"audit", benchAudit},
	{"scale", benchScale},
}

func main() {
	var err error
	if description := os.Getenv(apiVariable); description != "" {
		err = beAPI(description)
	} else if description := os.Getenv(errandVariable); description != "" {
		err = runErrand(context.Background(), description)
	} else {
		err = runSuites(parseFlags())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() (b bench, wanted *regexp.Regexp) {
	wanted, b.work = regexp.MustCompile(""), regexp.MustCompile("")
	flag.StringVar(&b.binary, "wirelatch", "bin/wirelatch", "the `binary` to measure")
	flag.StringVar(&b.ironProxy, "iron-proxy", "", "a `binary` of iron-proxy to measure beside it")
	flag.StringVar(&b.clawPatrol, "claw-patrol", "", "a `binary` of Claw Patrol to measure beside it")
	flag.DurationVar(&b.duration, "time", 250*time.Millisecond, "how long each measurement lasts")
	flag.IntVar(&b.rounds, "rounds", 5, "how many measurements to take the median of")
	flag.TextVar(wanted, "suite", wanted, "run only the suites that match this `expression`")
	flag.TextVar(b.work, "work", b.work, "run only the rows that match this `expression`")
	flag.IntVar(&auditRecords, "audit-records", auditRecords, "how many records the audit suite searches")
	flag.Parse()
	return b, wanted
}

// runSuites goes on after a suite that fails.
func runSuites(b bench, wanted *regexp.Regexp) error {
	if b.rounds < 1 || b.duration < time.Millisecond {
		return errors.New("-rounds must be at least 1, and -time at least 1ms")
	}
	if err := errors.Join(locate(&b.binary), locate(&b.ironProxy), locate(&b.clawPatrol)); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var names, ran, failed []string
	for _, suite := range suites {
		names = append(names, suite.name)
		if ctx.Err() != nil || !wanted.MatchString(suite.name) {
			continue
		}
		ran = append(ran, suite.name)
		if err := runSuite(ctx, b, suite); err != nil {
			fmt.Fprintf(os.Stderr, "\nbench: %s failed: %v\n", suite.name, err)
			failed = append(failed, suite.name)
		}
	}
	switch {
	case ran == nil:
		return fmt.Errorf("-suite matches none of %s", strings.Join(names, ", "))
	case failed != nil:
		return fmt.Errorf("failed: %s", strings.Join(failed, ", "))
	}
	return ctx.Err()
}

// locate makes a program's path, if there is one, work from any folder.
func locate(program *string) error {
	if *program == "" {
		return nil
	}
	path, err := exec.LookPath(*program)
	if err == nil {
		*program, err = filepath.Abs(path)
	}
	return err
}

// runSuite has its own copy of the bench, so that no suite changes another's.
func runSuite(ctx context.Context, b bench, s suite) error {
	defer b.cleanUp()
	b.heading = s.name
	err := s.run(ctx, &b)
	for _, note := range b.notes {
		fmt.Printf("\n%s\n", note)
	}
	return err
}
