// Command bench measures Wirelatch against a direct connection, and against
// PgBouncer, with a policy and the audit log on. Routes take turns within each
// round, so that their ratios hold even when the machine's speed drifts.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"time"
)

// A suite starts its servers, and hands each of its comparisons to the bench.
type suite struct {
	name string
	run  func(context.Context, *bench) error
}

var suites = []suite{
	{"postgres", benchPostgres},
	{"columns", benchColumns},
	{"limits", benchLimits},
	{"statements", benchStatements},
	{"https", benchHTTPS},
	{"holds", benchHolds},
	{"passthrough", benchPassthrough},
	{"protocols", benchProtocols},
	{"git", benchGit},
	{"aws", benchAWS},
	{"kubernetes", benchKubernetes},
	{"tunnel", benchTunnel},
	{"files", benchFiles},
	{"tools", benchTools},
	{"run", benchRun},
	{"exec", benchExec},
	{"policy", benchPolicy},
	{"audit", benchAudit},
}

func main() {
	b := &bench{}
	flag.StringVar(&b.binary, "wirelatch", "bin/wirelatch", "the `binary` to measure")
	flag.DurationVar(&b.duration, "time", 2*time.Second, "how long each measurement lasts")
	flag.IntVar(&b.rounds, "rounds", 3, "how many measurements to take the median of")
	only := flag.String("suite", "", "run only the suites that match this `expression`")
	work := flag.String("work", "", "run only the rows that match this `expression`")
	flag.IntVar(&auditRecords, "audit-records", auditRecords, "how many records the audit suite searches")
	flag.Parse()
	var err error
	if description := os.Getenv(apiVariable); description != "" {
		err = beAPI(description)
	} else {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		err = run(ctx, b, *only, *work)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, b *bench, only, work string) error {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	if b.work, err = regexp.Compile(work); err != nil {
		return err
	}
	for _, suite := range suites {
		if !wanted.MatchString(suite.name) {
			continue
		}
		b.heading = suite.name
		if err := suite.run(ctx, b); err != nil {
			return fmt.Errorf("%s: %w", suite.name, err)
		}
	}
	return nil
}
