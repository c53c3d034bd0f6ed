package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/wirelatch/wirelatch/internal/plaintext"
	"github.com/wirelatch/wirelatch/policy"
)

func recorded(t *testing.T, entry *Entry) Record {
	t.Helper()
	dir := t.TempDir()
	decide(t, open(t, dir, Options{}), entry)
	verified(t, dir)
	return readAll(t, dir)[0]
}

var markedByte = regexp.MustCompile("\ufffdx..")

// Any bytes give printable JSON from which the same bytes can be had back.
func FuzzQuoteKeepsEveryByte(f *testing.F) {
	var every []byte
	for c := range 256 {
		every = append(every, byte(c))
	}
	for _, seed := range []string{
		"", string(every), `é 名 🙂 \xff`, "\ufffdxff", "\u202e\u009b\U000e0041\u2028", "\xed\xa0\x80\xe2\x80", "\",\"hash\":\"\"}\n{",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var b buffer
		b.quote(text)
		if quoted := string(b); plaintext.Line(quoted) != quoted {
			t.Errorf("%q is not safe to print", quoted)
		}
		var decoded string
		must(t, json.Unmarshal(b, &decoded))
		restored := markedByte.ReplaceAllStringFunc(decoded, func(marked string) string {
			value, err := hex.DecodeString(marked[len(marked)-2:])
			must(t, err)
			return string(value)
		})
		if restored != text {
			t.Errorf("%q came back as %q", text, restored)
		}
	})
}

func TestLargeActionIsWholeOnlyIfAllowed(t *testing.T) {
	text, param := "a"+strings.Repeat("é", 1<<17), strings.Repeat("p", 1<<17)
	entry := allowed("coder", text)
	entry.Action.Params = []string{"first", param, "last"}
	for i := range 1000 {
		entry.Action.Effects = append(entry.Action.Effects, policy.Effect{Verb: "drop", Target: dotted.Target(fmt.Sprint(i))})
	}
	entry.Decision.Effect = &entry.Action.Effects[1000]

	whole := recorded(t, entry)
	if whole.Text != text || !slices.Equal(whole.Params, entry.Action.Params) || len(whole.Effects) != 1001 ||
		whole.TextCut != nil || whole.ParamsCut != nil {
		t.Error("the allowed action was cut")
	}

	sum := func(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s))) }
	for _, entry.Decision.Verdict = range []policy.Verdict{policy.Deny, policy.Hold} {
		cut := recorded(t, entry)
		if cut.Text != text[:4095] || !utf8.ValidString(cut.Text) || *cut.TextCut != (Cut{SHA256: sum(text), Bytes: 1<<18 + 1}) {
			t.Errorf("%d bytes of text were kept, with %+v", len(cut.Text), cut.TextCut)
		}
		want := Cut{SHA256: sum("5:first131072:" + param + "4:last"), Bytes: 1<<17 + 9, Count: 3}
		if len(cut.Params) != 2 || cut.Params[0] != "first" || len(cut.Params[1]) > 4096 || *cut.ParamsCut != want {
			t.Errorf("%d parameters were kept, with %+v", len(cut.Params), cut.ParamsCut)
		}
		if cut.EffectsOmitted == 0 || len(cut.Effects)+cut.EffectsOmitted != 1001 || cut.Effect.Target != "999" {
			t.Errorf("%d effects were kept and %d omitted, with %v deciding", len(cut.Effects), cut.EffectsOmitted, cut.Effect)
		}
	}
}

func TestParamsAreMarkedCutOnlyWhenTheyAre(t *testing.T) {
	for size := maxRefusedBytes - 8; size < maxRefusedBytes+2; size++ {
		for _, more := range [][]string{nil, {""}, {"x", "y"}} {
			entry := denied("coder", "")
			entry.Action.Params = append([]string{strings.Repeat("p", size)}, more...)
			if got := recorded(t, entry); slices.Equal(got.Params, entry.Action.Params) != (got.ParamsCut == nil) {
				t.Errorf("%d bytes and %q: kept %d parameters, with %+v", size, more, len(got.Params), got.ParamsCut)
			}
		}
	}
}

func TestRefusalIsSmallWhateverItHolds(t *testing.T) {
	huge := strings.Repeat("\x00", 1<<16) // six bytes each in JSON
	effects := slices.Repeat([]policy.Effect{{Verb: policy.Verb(huge), Target: dotted.Target(huge)}}, 1000)
	for _, params := range [][]string{{huge, huge}, make([]string, 1<<16)} {
		got := recorded(t, &Entry{
			Action:   &policy.Action{Agent: huge, Endpoint: huge, Text: huge, Params: params, Effects: effects},
			Decision: policy.Decision{Effect: &effects[999], Reason: huge, Rule: &policy.Rule{Name: huge}},
			Protocol: huge, Client: huge, TokenID: huge, HoldID: huge, AnsweredBy: huge, Note: huge,
		})
		if len(got.JSON) > 96<<10 {
			t.Errorf("the line has %d bytes", len(got.JSON))
		}
	}
}

func TestOneLineForm(t *testing.T) {
	at := time.Date(2027, 1, 2, 3, 4, 5, 6e6, time.UTC)
	for want, record := range map[string]Record{
		`c-2 allow coder shop effect="select public.orders" rule=read text="SELECT 1"`: {
			Kind: KindDecision, Verdict: "allow", Agent: "coder", Endpoint: "shop", Rule: "read", Text: "SELECT 1",
			Effect: &Effect{Verb: "select", Target: "public.orders"},
		},
		`c-2 deny  coder shop reason="x\" by=root" text=\x1b[2J\n\u202e`: {
			Kind: KindDecision, Verdict: "deny", Agent: "coder", Endpoint: "shop", Reason: `x" by=root`, Text: "\x1b[2J\n\u202e",
		},
		`c-1 done  1.5ms rows=3 status="DELETE 3"`: {Kind: KindOutcome, Of: "c-1", Micros: 1500, Rows: 3, Status: "DELETE 3"},
		`c-2 event login-failed subject=a\rb`:      {Kind: KindEvent, Event: EventLoginFailed, Subject: "a\rb"},
	} {
		record.ID, record.Time = "c-2", at
		if got := record.String(); got != "2027-01-02T03:04:05.006Z "+want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
