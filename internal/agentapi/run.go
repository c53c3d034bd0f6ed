package agentapi

const (
	// WatchPath answers a GET with its headers at once, and with a [Failure] as
	// the body when the agent is stopped or its token ends.
	WatchPath = Prefix + "run/watch"

	// RoutePath takes a [Destination] and returns a [Route]. It refuses, and
	// records, one that no endpoint of the agent's has.
	RoutePath = Prefix + "run/route"
)

// A Destination is what a confined program has dialled or, with no port, looked up.
type Destination struct {
	Host string `json:"host"`
	Port string `json:"port,omitempty"`
}

// A Route says which of the gateway's listeners serves a destination.
type Route struct {
	Postgres bool `json:"postgres"` // and else the proxy
}
