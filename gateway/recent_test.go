package gateway_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/audit"
	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/policy"
)

// repeater sends one slice of effects again and again, as a connection does.
func (r *rig) repeater(action string) func(text string) *rigCall {
	identity := &gateway.Identity{Agent: "coder", Expires: time.Now().Add(time.Hour)}
	recent, effects := new(gateway.Recent), []policy.Effect{rigEffect(action)}
	return func(text string) *rigCall {
		return r.send(text, func(c *rigCall) { c.Identity, c.Recent, c.Action.Effects = identity, recent, effects })
	}
}

func TestARepeatedActionIsRecordedAsTheFirstWas(t *testing.T) {
	withRig(t, rigPolicy, func(t *testing.T, r *rig) {
		send := r.repeater("select public/orders")
		texts := []string{"one", "two", rigSecret, "four"}
		for _, text := range texts {
			r.want(send(text), "allowed")
		}
		var first audit.Record
		for i, record := range r.wantTrail("allow allow allow allow") {
			if want := strings.Replace(texts[i], rigSecret, "[redacted]", 1); record.Text != want {
				t.Errorf("record %d has the text %q, want %q", i, record.Text, want)
			}
			if record.ID, record.Time, record.Hash, record.JSON, record.Text = "", (time.Time{}), "", "", ""; i == 0 {
				first = record
			} else if !reflect.DeepEqual(record, first) {
				t.Errorf("record %d is %+v, and the first %+v", i, record, first)
			}
		}
	})
}

func TestARepeatedActionFeelsEveryChange(t *testing.T) {
	for name, tt := range map[string]struct {
		change func(*rig)
		want   string
	}{
		"a deny":        {func(r *rig) { r.reload(rigReads + rigRule("deny", "none", "select")) }, "the policy forbids it"},
		"a hold":        {func(r *rig) { r.reload(rigReads + rigRule("hold", "ask", "select")) }, "waiting"},
		"token expired": {func(*rig) { time.Sleep(2 * time.Hour) }, "expired"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, rigReads, func(_ *testing.T, r *rig) {
				send := r.repeater("select public/orders")
				for range 3 {
					r.want(send("again"), "allowed")
				}
				tt.change(r)
				last := send("again")
				r.want(last, tt.want)
				last.leave()
			})
		})
	}
}

func TestARepeatedActionHidesASecretThatIsNew(t *testing.T) {
	const secret = "a-table-that-becomes-a-secret"
	source := filepath.Join(t.TempDir(), "password")
	write := func(value string) {
		if err := os.WriteFile(source, []byte(value), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(rigSecret)
	withRig(t, strings.Replace(rigReads, `env("RIG_SECRET")`, fmt.Sprintf("file(%q)", source), 1), func(t *testing.T, r *rig) {
		send := r.repeater("select public/" + secret)
		for range 3 {
			r.want(send("again"), "allowed")
		}
		write(secret)
		time.Sleep(10 * time.Minute)
		_, err := send("again").permit.DatabaseLogin(t.Context(), false) // which reads it
		r.must(err)
		r.want(send("again"), "allowed")
		if last := r.wantTrail("allow allow allow allow allow")[4]; strings.Contains(last.JSON, secret) {
			t.Errorf("the record shows it: %s", last.JSON)
		}
	})
}

func TestARepeatedActionSpendsItsBudget(t *testing.T) {
	withRig(t, rigBlocks+rigRule("allow", "reads", "select", "budget_actions = 3", `budget_window = "1h"`), func(_ *testing.T, r *rig) {
		send := r.repeater("select public/orders")
		for i := range 3 {
			r.want(send(fmt.Sprint(i)), "allowed")
		}
		r.want(send("one more"), "budget")
	})
}
