package web

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/agentapi"
)

// pollPath is the gateway's own on every host, and never goes upstream.
const pollPath = agentapi.HoldsPath

// cutAsync takes respond-async out of a Prefer header's value. The rest may
// change what the upstream does.
func cutAsync(prefer string) (rest string, found bool) {
	all := strings.Split(prefer, ",")
	others := slices.DeleteFunc(slices.Clone(all), func(one string) bool { return strings.EqualFold(strings.TrimSpace(one), "respond-async") })
	return strings.TrimSpace(strings.Join(others, ",")), len(others) < len(all)
}

// announceHold is a wait's Started, for a client that understands a 102.
func announceHold(w http.ResponseWriter) func(string, time.Time) {
	return func(holdID string, _ time.Time) {
		w.Header().Set(agentapi.HoldHeader, holdID)
		w.WriteHeader(http.StatusProcessing)
	}
}

func isPoll(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.HasPrefix(r.URL.Path, pollPath)
}

// reportHold answers a poll, or the request that has just been held.
func reportHold(gate *gateway.Gate, w http.ResponseWriter, r *http.Request, session *session, id string) {
	progress, refusal := gate.Progress(r.Context(), session.identity, id)
	status := http.StatusOK
	switch {
	case refusal != nil:
		refused(refusal).Write(w)
		return
	case progress == nil:
		failed(http.StatusNotFound, "wirelatch has no such hold of yours", "Send the request again.").Write(w)
		return
	case progress.Failed:
		status = http.StatusForbidden
	case progress.Pending || !isPoll(r): // a 200 to the request itself would pass for the upstream's
		status = http.StatusAccepted
		w.Header().Set("Location", pollPath+progress.HoldID)
		w.Header().Set("Retry-After", "2")
		w.Header().Set("Preference-Applied", "respond-async")
	}
	w.Header().Set("Cache-Control", "no-store")
	respond(w, status, "application/json", encodeJSON(progress))
}
