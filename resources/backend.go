// Package resources carries out admitted actions on the machine that has the
// files. It trusts the gateway to have judged them, but keeps within the roots
// and tools of its own configuration, and never opens what is forbidden.
package resources

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/policy"
)

// An Op is one kind of work. In and Out cross to another machine as JSON.
type Op[In, Out any] struct {
	Name string

	// Run must check In as if nobody had, and end when ctx does. An error that
	// is no [*Error] is shown only to the operator.
	Run func(ctx context.Context, call *Call, in In) (Out, error)
}

// An Operation is an [Op] whose arguments and result are JSON.
type Operation struct {
	Name string
	Run  func(ctx context.Context, call *Call, in []byte) ([]byte, error)
}

// Remote returns the Op as a backend on another machine offers it.
func (op Op[In, Out]) Remote() Operation {
	return Operation{op.Name, func(ctx context.Context, call *Call, encoded []byte) ([]byte, error) {
		var in In
		if err := json.Unmarshal(encoded, &in); err != nil {
			return nil, err
		}
		out, err := op.Run(ctx, call, in)
		if err != nil {
			return nil, err
		}
		return json.Marshal(out)
	}}
}

// An Error is a failure that the agent may see.
type Error struct {
	Status  int    `json:"status"` // as in HTTP
	Message string `json:"message"`
	Hint    string `json:"hint"` // what to try instead
}

func (e *Error) Error() string { return e.Message }

// Fail returns an [*Error].
func Fail(status int, hint, format string, args ...any) error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...), Hint: hint}
}

// A Question asks the gateway what the agent may do with some paths. A folder's ends in a slash.
type Question struct {
	Endpoint string      `json:"endpoint"`
	Verb     policy.Verb `json:"verb"`
	Paths    []string    `json:"paths"`

	// HoldsPass counts a file as open if using it would be held.
	HoldsPass bool `json:"holds_pass,omitempty"`
}

// An Order is an admitted action, as the gateway hands it over.
type Order struct {
	Agent, AuditID, Endpoint string

	// Body is a file's content or a program's input. It is never nil, and fails
	// unless it is whole.
	Body io.Reader

	// Ask gives a sight for each of a question's paths.
	Ask func(context.Context, Question) ([]policy.Sight, error)
}

// A Call is an order on the machine that carries it out.
type Call struct {
	Order

	// Config is this machine's own, and Declared is the order's endpoint in it.
	Config   *config.Config
	Declared *config.Endpoint

	// Own is what the configuration makes forbidden on this machine.
	Own *forbidden.Own
}

// A Backend makes calls of orders. The zero Backend is ready to use.
type Backend struct {
	own atomic.Pointer[ownFiles]
}

type ownFiles struct {
	*forbidden.Own
	config *config.Config
	looked time.Time
}

// Accept refuses an order for an endpoint that cfg does not put on this machine.
func (b *Backend) Accept(cfg *config.Config, order Order) (*Call, error) {
	const fresh = time.Second // links are swapped, and secrets rotated
	own := b.own.Load()
	if own == nil || own.config != cfg || time.Since(own.looked) > fresh {
		own = &ownFiles{forbidden.NewOwn(cfg.OwnFiles()), cfg, time.Now()}
		b.own.Store(own)
	}
	declared := cfg.Endpoints[order.Endpoint]
	if declared == nil || declared.Backend != "" {
		return nil, errNotOffered(order.Endpoint)
	}
	return &Call{Order: order, Config: cfg, Declared: declared, Own: own.Own}, nil
}

func errNotOffered(endpoint string) error {
	return Fail(http.StatusForbidden, "Ask its owner to declare it in the backend's configuration.", "the backend does not offer %q", endpoint)
}

// Root opens a files endpoint of this machine, to read or also to write. Close it afterwards.
func (c *Call) Root(endpoint string, writes bool) (*Root, error) {
	declared := c.Config.Endpoints[endpoint]
	switch {
	case declared == nil || declared.Files == nil || declared.Backend != "":
		return nil, errNotOffered(endpoint)
	case declared.Files.OnAgent:
		return nil, Fail(http.StatusForbidden, "Use your own tools there.", "the files of %q are on the agent's own machine", endpoint)
	case writes && declared.Files.ReadOnly:
		return nil, Fail(http.StatusForbidden, "No rule or grant can change that; ask its owner.", "the backend offers %q only to be read", endpoint)
	}
	root, err := OpenRoot(endpoint, declared.Files.Root, c.Own)
	if err == nil {
		root.ask = c.Ask
	}
	return root, err
}
