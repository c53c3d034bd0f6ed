// Package demo shows the gateway at work: real psql and curl, a scratch
// PostgreSQL and a small HTTPS API. Every verdict that it prints is checked
// against the audit log, and it leaves no file or process behind.
package demo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/console"
	"github.com/wirelatch/wirelatch/internal/agentenv"
	"github.com/wirelatch/wirelatch/internal/cli"
	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/policy"
)

const heldCommand = `psql -c "UPDATE orders SET status = 'cancelled' WHERE id = 2"`

type demo struct {
	stage
	out *log.Logger // takes whole lines from several goroutines

	checked audit.ID // the last decision that was as expected
}

// Run plays the demo and then stays up until ctx ends. With once, it answers
// its own hold and returns.
func Run(ctx context.Context, w io.Writer, once bool) error {
	d := &demo{out: log.New(w, "", 0)}
	err := d.play(ctx, once)
	if ctx.Err() != nil { // whatever was under way was cut short on purpose
		if err = nil; once {
			err = errors.New("the demo was interrupted")
		}
	}
	if err := errors.Join(err, d.close()); err != nil {
		return err
	}
	d.out.Print("\nStopped, and removed everything that the demo made.")
	return nil
}

func (d *demo) play(ctx context.Context, once bool) error {
	d.out.Print("Starting a scratch PostgreSQL, a small HTTPS API and the gateway.")
	if err := d.open(ctx, cli.NewLogger(d.out.Writer(), slog.LevelWarn)); err != nil {
		return err
	}
	d.out.Printf("The agent has a token for the gateway and no real secret: BILLING_TOKEN=%s", d.agent.Get("BILLING_TOKEN"))
	for _, scene := range []struct {
		verdict          policy.Verdict
		heading, command string
	}{
		{policy.Allow, "ALLOWED  A read goes straight through.", `psql -c "SELECT * FROM orders"`},
		{policy.Allow, "ALLOWED  The gateway swaps the placeholder for the API's real token.", d.curl("--fail", "/invoices/2")},
		{policy.Deny, "DENIED   A DELETE with no WHERE, even one tucked inside a SELECT.", `psql -c "WITH gone AS (DELETE FROM orders RETURNING id) SELECT count(*) FROM gone"`},
		{policy.Deny, "DENIED   A request that no rule allows.", d.curl("-X DELETE", "/invoices/2")},
	} {
		d.out.Print("\n" + scene.heading)
		if err := d.expect(scene.verdict, d.start(ctx, scene.command)); err != nil {
			return err
		}
	}

	d.out.Print("\nHELD     A change to an order waits for a person.")
	held := d.start(ctx, heldCommand)
	hold, err := d.awaitHold(ctx, held)
	if err != nil {
		return err
	}
	d.out.Print("  The card, which the agent does not see, says:\n    " + strings.ReplaceAll(plaintext.Block(hold.Preview.String()), "\n", "\n    "))
	if once {
		return d.finish(ctx, hold, held)
	}
	if err := d.invite(hold); err != nil {
		return err
	}
	return cli.TailAudit(ctx, d.out.Writer(), d.auditDir(), cli.TailOptions{Follow: true})
}

func (d *demo) auditDir() string { return d.gate.Config().Gateway.AuditDir() }

func (d *demo) curl(flags, path string) string {
	return fmt.Sprintf(`curl -sS %s -H "Authorization: Bearer $BILLING_TOKEN" https://%s%s`, flags, d.API, path)
}

// A run is a command of the agent's, under way.
type run struct {
	spoke chan struct{} // closed once its first message has been shown
	done  chan error
}

// start shows a command and what it prints.
func (d *demo) start(ctx context.Context, command string) run {
	d.out.Print("  $ " + command)
	r := run{spoke: make(chan struct{}), done: make(chan error, 1)}
	spoke := sync.OnceFunc(func() { close(r.spoke) })
	cmd := d.asAgent(ctx, command)
	output, err := cmd.StdoutPipe()
	if cmd.Stderr = cmd.Stdout; err == nil {
		err = cmd.Start()
	}
	if err != nil {
		d.out.Print("  " + err.Error())
		spoke()
		r.done <- err
		return r
	}
	go func() {
		lines := bufio.NewReader(output)
		for ended := false; !ended; {
			line, err := lines.ReadString('\n')
			if line = strings.TrimRight(line, " \n"); line != "" {
				d.out.Print("  " + plaintext.Line(line))
			}
			if ended = err != nil; lines.Buffered() == 0 {
				spoke()
			}
		}
		r.done <- cmd.Wait()
	}()
	return r
}

// expect waits for a command, and fails unless the gateway recorded that verdict for it.
func (d *demo) expect(want policy.Verdict, r run) error {
	if err := <-r.done; err != nil && want == policy.Allow {
		return fmt.Errorf("that command should have worked: %w", err)
	}
	var newest audit.Record
	for record, err := range audit.Read(d.auditDir()) {
		if err != nil {
			return err
		}
		if record.Kind == audit.KindDecision {
			newest = record
		}
	}
	if newest.Verdict != want.String() || newest.ID == d.checked {
		return fmt.Errorf("the audit log should have a new %s for that command, but its last decision is: %s", want, newest)
	}
	d.checked = newest.ID
	return nil
}

// awaitHold returns the hold that psql's NOTICE has announced.
func (d *demo) awaitHold(ctx context.Context, r run) (approvals.Hold, error) {
	<-r.spoke
	holds, err := d.gate.Holds.Pending(ctx)
	if err != nil {
		return approvals.Hold{}, err
	}
	if len(holds) == 0 {
		return approvals.Hold{}, errors.New("that command should have been held")
	}
	return holds[0], nil
}

func (d *demo) finish(ctx context.Context, hold approvals.Hold, r run) error {
	d.out.Printf("\nAPPROVED The demo answers, as `wirelatch holds approve %s` would.", hold.ID)
	operator := console.Client{StateDir: d.gate.Config().Gateway.StateDir}
	if _, err := operator.Answer(ctx, hold.ID, approvals.Answer{Approve: true, By: "demo"}); err != nil {
		return err
	}
	if err := d.expect(policy.Allow, r); err != nil {
		return err
	}
	if err := d.expect(policy.Allow, d.start(ctx, `psql -c "SELECT * FROM orders ORDER BY id"`)); err != nil {
		return err
	}
	report, err := cli.VerifyAudit(d.auditDir(), audit.Trust{Keys: d.gate.Signer.PublicKeys()})
	if err == nil {
		d.out.Print("\n" + cli.Verified(report))
	}
	return err
}

func (d *demo) invite(hold approvals.Hold) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	d.out.Printf(`
Your turn. Paste this into a second terminal to answer the hold:

  export PATH=%[1]s:"$PATH" WIRELATCH_CONFIG=%[2]s
  %[3]s holds show %[4]s
  %[3]s holds approve %[4]s

Then be the agent there. The last command is held too:

  eval "$(%[3]s env agent --dir %[5]s)"
  psql -c "SELECT * FROM orders"
  psql -c "SELECT * FROM cards"
  %[6]s &

Edit the policy, which is that .hcl file, and the gateway follows.
For the web console, run there: %[3]s console link
Each decision appears below. Ctrl-C stops the demo and cleans up.

`, agentenv.ShellWord(filepath.Dir(program)), agentenv.ShellWord(d.configPath()), agentenv.ShellWord(filepath.Base(program)),
		hold.ID, agentenv.ShellWord(d.agentDir()), d.curl("-X POST", "/invoices/2/refund"))
	return nil
}
