package web_test

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
)

func TestAPauseHoldsRequestsAndAStopClosesStreams(t *testing.T) {
	t.Parallel()
	upstreamLeft := make(chan struct{})
	f := start(t, setup{rules: allowAll, handler: func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/events" {
			_, _ = io.Copy(w, r.Body)
			return
		}
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		close(upstreamLeft)
	}})
	order := func(mode approvals.Mode) { must(t, f.Supervise(t.Context(), approvals.Order{Mode: mode, By: "test"})) }
	stream, err := f.client(2).Do(f.request("GET", "/events", ""))
	must(t, err)
	defer stream.Body.Close()

	order(approvals.Paused)
	client, request := f.client(1), f.request("POST", "/pay", "amount=5")
	paused := inBackground(func() answer { return send(client, request) })
	time.Sleep(200 * time.Millisecond) // room for it to go through, if it wrongly could
	f.wantRequests(1)
	order(approvals.Running)
	(<-paused).want(t, http.StatusOK, "amount=5")

	order(approvals.Stopped)
	if _, err := io.ReadAll(stream.Body); err == nil {
		t.Error("the stream ended as if it were whole")
	}
	<-upstreamLeft
	send(client, f.request("GET", "/orders", "")).want(t, http.StatusForbidden, "stopped this agent")
	f.wantRequests(2)
}
