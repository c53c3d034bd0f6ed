package webhook_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wirelatch/wirelatch/approvals/internal/approvertest"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

const (
	key     = "thirty-two bytes that both share"
	approve = `{"decision":"approve"}`
)

// A call is one request, as the service sees it.
type call struct {
	http.ResponseWriter
	id, timestamp, signature, body string
	number                         int64
}

func signature(key, id, timestamp, body string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(id + "." + timestamp + "." + body))
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (c call) sign(reply string) string { return signature(key, "reply_"+c.id, c.timestamp, reply) }

func (c call) send(signature, reply string) {
	c.Header().Set("Webhook-Signature", signature)
	fmt.Fprint(c, reply)
}

func (c call) reply(reply string) { c.send(c.sign(reply), reply) }

func start(t *testing.T, serve func(call)) approvertest.Rig {
	t.Parallel()
	var calls atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		c := call{w, r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), r.Header.Get("Webhook-Signature"), string(body), calls.Add(1)}
		if r.URL.Path != "/hook" || c.signature != signature(key, c.id, c.timestamp, c.body) {
			t.Errorf("a request for %s is signed %q", r.URL.Path, c.signature)
		}
		serve(c)
	}))
	t.Cleanup(service.Close)
	secret := gatewaytest.File(t, "whsec_"+base64.StdEncoding.EncodeToString([]byte(key))+"\r\n")
	return approvertest.Start(t, fmt.Sprintf("approver \"webhook\" \"judge\" {\n url = %q\n secret = file(%q)\n}", service.URL+"/hook", secret), "")
}

func TestServiceSeesTheWholeActionAndDecides(t *testing.T) {
	r := start(t, func(c call) {
		var request struct {
			Hold struct {
				Agent   string
				Effects []string
				Body    []byte `json:"body_base64"`
			}
		}
		if err := json.Unmarshal([]byte(c.body), &request); err != nil || fmt.Sprint(request.Hold.Agent, request.Hold.Effects) != "coder[post /refunds]" {
			t.Errorf("the request is %s (%v)", c.body, err)
		}
		c.reply(map[string]string{
			"small\xff": `{"decision":"approve","by":"billing"}`,
			"large":     `{"decision":"deny","note":"over the limit"}`,
			"batch":     `{"decision":"approve","minutes":5}`,
		}[string(request.Hold.Body)])
	})
	r.Post("small\xff")(approvertest.Ran)
	if !strings.Contains(r.AuditText(), "billing through judge") {
		t.Errorf("the record does not say who approved:\n%s", r.AuditText())
	}
	r.Post("large")("over the limit")
	r.Post("batch")(approvertest.Ran)
	r.Post("large")(approvertest.Ran)
}

func TestServiceIsAskedAgainAfterAFailureOrAWait(t *testing.T) {
	r := start(t, func(c call) {
		switch c.number {
		case 1:
			c.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			c.reply(`{"decision":"wait"}`)
		default:
			c.send("v1,b2xk "+c.sign(approve), approve)
		}
	})
	r.Post("refund")(approvertest.Ran)
}

func TestBadRepliesCountForNothing(t *testing.T) {
	var earlier atomic.Pointer[string]
	replies := map[string]func(call){
		"unsigned":               func(c call) { c.send("", approve) },
		"another key":            func(c call) { c.send(signature("other", "reply_"+c.id, c.timestamp, approve), approve) },
		"altered":                func(c call) { c.send(c.sign(`{"decision":"deny"}`), approve) },
		"the request, reflected": func(c call) { c.send(c.signature, c.body) },
		"signed as a request":    func(c call) { c.send(signature(key, c.id, c.timestamp, approve), approve) },
		"two decisions":          func(c call) { c.reply(`{"decision":"deny","decision":"approve"}`) },
		"no decision":            func(c call) { c.reply(`{}`) },
		"negative minutes":       func(c call) { c.reply(`{"decision":"approve","minutes":-1}`) },
		"replayed": func(c call) {
			earlier.CompareAndSwap(nil, new(c.sign(approve)))
			if c.number == 1 {
				c.WriteHeader(http.StatusBadGateway) // the reply was kept back on its way
				return
			}
			c.send(*earlier.Load(), approve)
		},
	}
	for name, serve := range replies {
		t.Run(name, func(t *testing.T) {
			r := start(t, serve)
			wants := r.Post("refund")
			gatewaytest.Eventually(t, "the reply to be refused", func() bool { return strings.Contains(r.AuditText(), "answer-refused") })
			r.Settle(r.AwaitHold(), false, "still open")
			wants("still open")
		})
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	r := start(t, func(c call) {
		c.Header().Set("Location", "/elsewhere")
		c.WriteHeader(http.StatusTemporaryRedirect)
	})
	r.Post("refund")
	gatewaytest.Eventually(t, "the failure to be logged", func() bool { return strings.Contains(r.Logs(), "answered 307") })
}

func TestAReplyPastTheLimitLeavesTheHoldOpen(t *testing.T) {
	padded := func(size int) func(call) {
		return func(c call) { c.reply(approve + strings.Repeat(" ", size-len(approve))) }
	}
	t.Run("at it", func(t *testing.T) { start(t, padded(64<<10)).Post("refund")(approvertest.Ran) })
	t.Run("past it", func(t *testing.T) {
		r := start(t, padded(64<<10+1))
		wants := r.Post("refund")
		gatewaytest.Eventually(t, "the failure to be logged", func() bool { return strings.Contains(r.Logs(), "too large") })
		r.Settle(r.AwaitHold(), false, "still open")
		wants("still open")
	})
}
