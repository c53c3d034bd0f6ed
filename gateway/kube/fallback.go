package kube

import (
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/gateway/web"
	"github.com/wirelatch/wirelatch/parsers/kube"
	"github.com/wirelatch/wirelatch/policy"
)

// fallbackWindow is how long after a failed WebSocket its retry can come.
const fallbackWindow = 10 * time.Second

// fallbacks keep a person from being asked twice. When a WebSocket fails for any
// reason, kubectl at once asks for the same over SPDY; that one retry gets the
// answer which the WebSocket got.
type fallbacks struct {
	answers sync.Map // session to *answer
}

// A session is one exec, attach or port-forward, whatever carries it.
type session struct{ agent, endpoint, uri string }

// An answer is how a hold ended.
type answer struct {
	permit  gateway.Permit
	refusal *gateway.Refusal
}

func (f *fallbacks) follow(call *web.Call, verb policy.Verb, reading *web.Reading) {
	if (verb != kube.Exec && verb != kube.Attach && verb != kube.PortForward) || reading.Action.Problem != nil {
		return
	}
	key := session{call.Agent, call.Endpoint.Name, call.Request.URL.RequestURI()}
	if strings.EqualFold(call.Request.Header.Get("Upgrade"), "websocket") {
		f.keepAnswer(key, reading)
		return
	}
	reading.Admit = func(admit func() (gateway.Permit, *gateway.Refusal)) (gateway.Permit, *gateway.Refusal) {
		kept, _ := f.answers.LoadAndDelete(key)
		if first, ok := kept.(*answer); ok && (first.refusal != nil || first.permit.Current()) {
			return first.permit, first.refusal
		}
		return admit()
	}
}

// keepAnswer keeps an approval only if the server turned the handshake down, so
// that nothing has run on it.
func (f *fallbacks) keepAnswer(key session, reading *web.Reading) {
	var (
		first answer
		held  bool
	)
	keep := func() {
		if held {
			f.answers.Store(key, &first)
			time.AfterFunc(fallbackWindow, func() { f.answers.CompareAndDelete(key, &first) })
		}
	}
	describe := reading.Describe
	reading.Describe = func(wait *gateway.Wait) error {
		held = true
		return describe(wait)
	}
	reading.Admit = func(admit func() (gateway.Permit, *gateway.Refusal)) (gateway.Permit, *gateway.Refusal) {
		if first.permit, first.refusal = admit(); first.refusal != nil {
			keep()
		}
		return first.permit, first.refusal
	}
	reading.Respond = func(response *http.Response) error {
		if response.StatusCode >= http.StatusBadRequest && response.StatusCode < http.StatusInternalServerError {
			keep()
		}
		return nil
	}
}
