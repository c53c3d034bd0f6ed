package web

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/approvals"
	"github.com/wirelatch/wirelatch/gateway"
)

// pollPath is the gateway's own on every host, and never goes upstream.
const pollPath = "/.wirelatch/holds/"

// A progress tells a client that would not wait where its hold stands.
type progress struct {
	HoldID  string           `json:"hold_id"`
	Status  approvals.Status `json:"status"`
	Expires time.Time        `json:"expires"`
	Poll    string           `json:"poll"`
	Message string           `json:"message"`
}

// cutAsync takes respond-async out of a Prefer header's value. The rest may
// change what the upstream does.
func cutAsync(prefer string) (rest string, found bool) {
	all := strings.Split(prefer, ",")
	others := slices.DeleteFunc(slices.Clone(all), func(one string) bool { return strings.EqualFold(strings.TrimSpace(one), "respond-async") })
	return strings.TrimSpace(strings.Join(others, ",")), len(others) < len(all)
}

func isPoll(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.HasPrefix(r.URL.Path, pollPath)
}

// reportHold answers a poll, or the request that has just been held.
func (s *server) reportHold(w http.ResponseWriter, r *http.Request, session *session, id string) {
	hold, err := s.gate.OwnHold(r.Context(), session.identity, id)
	if refusal, ok := errors.AsType[*gateway.Refusal](err); ok {
		refused(refusal).Write(w)
		return
	} else if err != nil {
		(&Failure{Status: http.StatusNotFound, Message: "wirelatch has no such hold of yours", Hint: "Send the request again."}).Write(w)
		return
	}
	status, report := http.StatusOK, progress{HoldID: hold.ID, Status: hold.Status, Expires: hold.Expires, Poll: pollPath + hold.ID}
	switch hold.Status {
	case approvals.Pending:
		report.Message = "wirelatch has not sent this: it waits for a person. Poll until it is approved, then send the same request again."
	case approvals.Approved:
		report.Message = "It is approved, and has not been sent. Send the same request again before it expires."
	case approvals.Used:
		report.Message = "The approval has been used."
	case approvals.Denied:
		status, report.Message = http.StatusForbidden, strings.TrimSuffix("It was not sent: "+hold.Refuser()+" refused it: "+hold.Note, ": ")
	default:
		status, report.Message = http.StatusForbidden, "It was not sent, and the hold is over. Send the request again to ask anew."
	}
	// An answer can come this soon, and a 200 to the request itself would pass for the upstream's.
	if hold.Status == approvals.Pending || (status == http.StatusOK && !isPoll(r)) {
		status = http.StatusAccepted
		w.Header().Set("Location", report.Poll)
		w.Header().Set("Retry-After", "2")
		w.Header().Set("Preference-Applied", "respond-async")
	}
	w.Header().Set("Cache-Control", "no-store")
	respond(w, status, "application/json", encodeJSON(report))
}
