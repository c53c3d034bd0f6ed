// Package agentapi holds the paths and JSON of the gateway's own API for
// agents, which is at WIRELATCH_URL. It has a file for each feature.
package agentapi

const (
	// Prefix starts every path.
	Prefix = "/v1/"

	// HoldHeader names the hold in the 102 reply that a held call gets at once. A
	// request through the proxy gets that reply only if it has this header itself.
	HoldHeader = "Wirelatch-Hold"
)

// A Failure is the body of every reply that is not a success.
type Failure struct {
	Message string `json:"message"`
	Effect  string `json:"effect,omitempty"`
	Rule    string `json:"rule,omitempty"`
	Reason  string `json:"reason,omitempty"`
	AuditID string `json:"audit_id,omitempty"`
	HoldID  string `json:"hold_id,omitempty"`
	Hint    string `json:"hint"`
}
