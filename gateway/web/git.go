package web

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/parsers/web"
)

const (
	gitFlush     = "0000"
	gitDataBand  = "\x01"
	gitTextBand  = "\x02"
	gitBandBytes = 995 // what fits a packet of the smaller side band
)

// logInForGit supplies the placeholder, which git reads from no variable and would prompt for.
func logInForGit(credential *config.Credential, out *http.Request) {
	if credential == nil || out.Header["Authorization"] != nil {
		return
	}
	switch login := credential.HTTP.(type) {
	case credentials.Basic:
		out.SetBasicAuth(login.User, login.Placeholder)
	case credentials.APIKey:
		if slices.Contains(login.Places.HeaderNames(), "Authorization") {
			out.SetBasicAuth("x-access-token", login.Placeholder) // GitHub Apps need this name, and most forges take any
		}
	}
}

// A gitAnswer speaks to git, which shows the body of an HTTP error only in
// reply to its first request.
type gitAnswer struct{ *web.GitRequest }

func (g gitAnswer) reject(w http.ResponseWriter, failure *Failure) {
	line := failure.Line()
	if strings.HasPrefix(failure.Effect, string(web.ForcePush)+" ") {
		line += " A fast-forward counts as forced too when the server already has the commits that follow the old tip; `git merge --no-ff` avoids that."
	}
	if g.Service == "" {
		respond(w, failure.Status, "text/plain; charset=utf-8", []byte(line+"\n"))
		return
	}
	line = fmt.Sprintf("%.1000s", line)
	body := pktLine("ERR " + line)
	if g.Refs != nil && (g.can("report-status") || g.can("report-status-v2")) {
		body = g.report(line, failure)
	}
	respond(w, http.StatusOK, "application/x-"+g.Service+"-result", []byte(body))
}

func (g gitAnswer) can(capability string) bool { return slices.Contains(g.Capabilities, capability) }

// report rejects every ref, as a pre-receive hook would.
func (g gitAnswer) report(line string, failure *Failure) string {
	banded := g.can("side-band-64k") || g.can("side-band")
	verdict := line
	if banded {
		verdict = "wirelatch did not pass this push on, audit id " + failure.AuditID
	}
	var status strings.Builder
	status.WriteString(pktLine("unpack ok\n"))
	for _, ref := range g.Refs {
		status.WriteString(pktLine(fmt.Sprintf("ng %.1000s %s\n", ref, verdict)))
	}
	status.WriteString(gitFlush)
	if !banded {
		return status.String()
	}
	return inBand(gitTextBand, line+"\n") + inBand(gitDataBand, status.String()) + gitFlush
}

func inBand(band, data string) string {
	var packets strings.Builder
	for piece := range slices.Chunk([]byte(data), gitBandBytes) {
		packets.WriteString(pktLine(band + string(piece)))
	}
	return packets.String()
}

func pktLine(data string) string { return fmt.Sprintf("%04x%s", len(data)+4, data) }
