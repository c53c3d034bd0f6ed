// Package doctor tries each link between an agent and its upstreams, and says how
// to mend those that are broken. It changes nothing, needs no running gateway, and
// hides every secret that it has read.
//
// To add a check, add an entry to [checks]; for a kind of endpoint, to [endpointChecks].
package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/internal/sandbox"
)

// A check tries one kind of link.
type check struct {
	name string

	// anywhere lets it run where no configuration has loaded.
	anywhere bool

	run func(context.Context, *patient) []Finding
}

// checks run in this order, and each may use what those above it have learnt.
var checks = []check{
	{"config", true, checkConfig},
	{"state", false, checkState},
	{"gateway", false, checkGateway},
	{"secret", false, checkSecrets},
	{"endpoint", false, checkEndpoints},
	{"approver", false, checkApprovers},
	{"collector", false, checkCollector},
	{"tunnel", true, checkTunnel},
	{"kernel", true, checkKernel},
}

// Options say what to examine.
type Options struct {
	ConfigPath string

	// Timeout is how long each check may take.
	Timeout time.Duration

	// Probe, if set, is [sandbox.Probe], which only a program that can be a sandbox's first process may call.
	Probe func(context.Context) sandbox.Support
}

// A patient is what is being examined, and what is known of it so far.
type patient struct {
	Options
	config   *config.Config // nil unless it loads
	examiner *gateway.Examiner
	running  bool // a gateway answers
}

// A Status is how a check ended. Only Failed fails the report.
type Status string

const (
	Passed  Status = "ok"
	Warning Status = "warn"
	Failed  Status = "fail"
	Skipped Status = "skip"
)

// A Finding is the state of one link.
type Finding struct {
	Check   string `json:"check"`
	Subject string `json:"subject,omitempty"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"` // unless the message has it
}

func found(status Status, format string, args ...any) Finding {
	return Finding{Status: status, Message: fmt.Sprintf(format, args...)}
}

func (f Finding) about(subject string) Finding {
	f.Subject = subject
	return f
}

func (f Finding) mend(format string, args ...any) Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}

// A Report is all the findings, in the order of the checks.
type Report []Finding

// Run makes every check that applies.
func Run(ctx context.Context, options Options) (report Report) {
	p := &patient{Options: options}
	for _, check := range checks {
		if p.config == nil && !check.anywhere {
			continue
		}
		limited, cancel := context.WithTimeout(ctx, options.Timeout)
		for _, finding := range check.run(limited, p) {
			finding.Check = check.name
			report = append(report, finding)
		}
		cancel()
	}
	if p.examiner != nil {
		hide := p.examiner.Keeper().Redact
		for i, f := range report {
			report[i].Subject, report[i].Message, report[i].Fix = hide(f.Subject), hide(f.Message), hide(f.Fix)
		}
	}
	return report
}

// each examines all the items at once, and reports on them in order of name.
func each[T any](items map[string]T, examine func(T) []Finding) []Finding {
	var running sync.WaitGroup
	names := slices.Sorted(maps.Keys(items))
	results := make([][]Finding, len(names))
	for i, name := range names {
		running.Go(func() {
			for _, finding := range examine(items[name]) {
				results[i] = append(results[i], finding.about(name))
			}
		})
	}
	running.Wait()
	return slices.Concat(results...)
}

// Count is how many findings have that status.
func (r Report) Count(status Status) (n int) {
	for _, finding := range r {
		if finding.Status == status {
			n++
		}
	}
	return n
}

// String is the report for a terminal.
func (r Report) String() string {
	var text strings.Builder
	for _, f := range r {
		status := string(f.Status)
		if f.Status == Failed {
			status = "FAIL"
		}
		message := strings.Join(strings.Fields(f.Message), " ")
		fmt.Fprintf(&text, "%-5s %s\n", status, plaintext.Line(strings.TrimSpace(f.Check+" "+f.Subject)+": "+message))
		if f.Fix != "" {
			fmt.Fprintf(&text, "      Fix: %s\n", plaintext.Line(f.Fix))
		}
	}
	fmt.Fprintf(&text, "\n%d passed, %d with a warning, %d failed, %d skipped.\n", r.Count(Passed), r.Count(Warning), r.Count(Failed), r.Count(Skipped))
	return plaintext.Log(text.String())
}
