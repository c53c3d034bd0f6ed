package agentapi

// HoldsPath, with a hold's id after it, gives its [Progress]. It is the gateway's own on every host.
const HoldsPath = "/.wirelatch/holds/"

// The statuses of a hold that has not come to nothing.
const (
	HoldPending  = "pending"
	HoldApproved = "approved"
	HoldUsed     = "used"
)

// Progress is how far a hold has come. It has no status if the agent has no such hold.
type Progress struct {
	Status  string `json:"status"`
	Message string `json:"message"`
}
