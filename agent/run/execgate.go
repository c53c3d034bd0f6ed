package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/agent/execgate"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/sandbox"
)

// gate adds the exec gate if the agent has an exec endpoint. Where it may have one
// and the gateway cannot say, the command does not start.
func (g *Gateway) gate(ctx context.Context, spec *sandbox.Spec) error {
	spec.Env = slices.DeleteFunc(spec.Env, func(entry string) bool { return strings.HasPrefix(entry, execgate.Variable+"=") })
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	judge, err := execgate.Connect(dialing, g.api)
	switch none := errors.Is(err, execgate.ErrNoEndpoint); {
	case none && g.commands == judged:
		return errors.New("the command was not started: the running gateway lacks the agent's exec endpoint; see its log for why it has not reloaded")
	case none, err != nil && g.commands == unjudged:
		return nil
	case err != nil:
		return fmt.Errorf("the command was not started, since it could not be judged: %w", err)
	}
	context.AfterFunc(ctx, judge.Close)
	if err := execgate.Supported(); err != nil {
		return err
	}
	home, _ := os.UserHomeDir() // without one, no path counts as home
	options := execgate.Options{Gateway: judge, Home: home, Project: spec.Dir}
	spec.Env = append(spec.Env, execgate.Variable+"=1")
	spec.Gate = &sandbox.Gate{
		Filter: execgate.Filter(),
		Serve: func(ctx context.Context, listener *os.File, _ int) error {
			return execgate.Supervise(ctx, listener, options)
		},
	}
	return nil
}

// judging is what a local configuration says of the agent's commands. A joined
// machine has none, and so the zero value.
type judging int

const (
	judged judging = iota + 1
	unjudged
)

func judgingOf(cfg *config.Config, agent string) judging {
	if len(cfg.ExecEndpoints(agent)) > 0 {
		return judged
	}
	return unjudged
}
