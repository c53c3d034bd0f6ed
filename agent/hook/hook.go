// Package hook puts the tool calls that a host carries out by itself, such as
// local writes, before the gateway. It lets through only what was judged.
package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/agent/execgate"
	"github.com/wirelatch/wirelatch/internal/agentapi"
)

const (
	// HostTimeout is how long hosts are told to wait. Some let a call through when
	// it is over, so the hook gives up first.
	HostTimeout = 10 * time.Minute

	// DefaultWait is how long the hook waits for the gateway and for a person.
	DefaultWait = HostTimeout - 30*time.Second

	maxEvent = 32 << 20
)

// Judge reads one tool call of the host's. Any error means that it must be blocked.
// It connects only for a call that needs a verdict.
func Judge(ctx context.Context, host string, input io.Reader, connect func() (*client.Client, error)) error {
	text, err := io.ReadAll(io.LimitReader(input, maxEvent))
	if err != nil {
		return err
	}
	if len(text) == maxEvent {
		return fmt.Errorf("it is over %d MiB; write it in parts", maxEvent>>20)
	}
	e, err := readEvent(host, text)
	if err != nil || e.kind == 0 || (e.kind == runsCommand && os.Getenv(execgate.Variable) == "1") {
		return err
	}
	c, err := connect()
	if err != nil {
		return err
	}
	if e.kind == runsCommand {
		err = e.judgeCommands(ctx, c)
	} else {
		err = e.judgeWrites(ctx, c)
	}
	if errors.Is(err, execgate.ErrNoEndpoint) {
		return nil
	}
	if err != nil && ctx.Err() != nil {
		return errors.New("no answer came in time. If it waits for a person, make the same call again once it is approved")
	}
	return err
}

func (e event) judgeWrites(ctx context.Context, c *client.Client) error {
	paths, err := e.paths()
	if err != nil {
		return err
	}
	for _, path := range paths {
		if _, err := c.JudgeWrite(ctx, agentapi.LocalWrite{Path: path, Tool: e.tool, Change: e.change()}); err != nil {
			return err
		}
	}
	return nil
}

func (e event) judgeCommands(ctx context.Context, c *client.Client) error {
	commands, unreadable := commandsOf(e.input.text("command"), within(e.dir, e.input.text("workdir")))
	if e.input.text("command") == "" {
		unreadable = fmt.Errorf("this call of %s has no command; give one", e.tool)
	}
	if unreadable != nil { // which matters only if commands are judged at all
		gateway, err := execgate.Connect(ctx, c)
		if err != nil {
			return err
		}
		gateway.Close()
		return unreadable
	}
	for _, command := range commands {
		if err := execgate.Ask(ctx, c, command.words, command.dir); err != nil {
			return err
		}
	}
	return nil
}
