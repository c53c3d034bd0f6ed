package cli

import (
	"fmt"
	"time"

	"github.com/wirelatch/wirelatch/internal/access"
)

// Rotated says what a rotation of keys leaves to do.
func Rotated(until time.Time) string {
	const replaced, renew = "The signing key and the CA have been replaced. ", "give each agent a new `wirelatch env`, and run `wirelatch join` on each peer.\n"
	if !time.Now().Before(until) {
		return replaced + "Every older token, grant and CA bundle has stopped working.\nNow " + renew
	}
	return replaced + "Older tokens and CA bundles work until " + moment(until) + ".\nBefore then, " + renew
}

// MovedState says what a move leaves to do.
func MovedState(moved access.Moved) string {
	return fmt.Sprintf("Moved %s and %s to the shared database. Start the replicas.\nThe old files, with the keys unencrypted, are in %s; delete it once all is well.\n",
		count(moved.Rows, "row"), count(moved.Keys, "key"), moved.Backup)
}
