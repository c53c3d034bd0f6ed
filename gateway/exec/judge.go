package exec

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/parsers/argv"
	"github.com/wirelatch/wirelatch/policy"
)

var (
	errNoEndpoint = errors.New("the agent has no exec endpoint")
	errSwapped    = errors.New("the process was killed, since what the kernel loaded is not the command that was allowed")
	errTraced     = errors.New("a debugger controls the process, so what it starts cannot be verified; `debuggers = true` on the exec endpoint accepts that")
)

// judge admits a command on each of the agent's exec endpoints. It is usual to have one.
// byPaths says that it was allowed at once, on no budget, and whatever its arguments and setting.
func (s *session) judge(ctx context.Context, kind agentapi.FrameKind, payload string) (byPaths bool, _ *gateway.Refusal) {
	action, command := s.read(payload)
	traced, byPaths := command.Traced, true
	if kind != agentapi.FrameJudge {
		action.Problem = errSwapped
	}
	endpoints := s.currentEndpoints()
	if len(endpoints) == 0 {
		action.Problem = errNoEndpoint
		_, refusal := s.gate.Admit(ctx, &gateway.Request{Identity: s.identity, Protocol: "exec", Action: action})
		return false, refusal
	}
	for _, endpoint := range endpoints {
		w := &waiter{session: s, payload: payload, traced: traced}
		request := &gateway.Request{Identity: s.identity, Protocol: "exec", Endpoint: endpoint, Action: action, Waiter: w}
		if traced && !endpoint.Exec.Debuggers && action.Problem == nil {
			request.Action.Problem = errTraced
		}
		permit, refusal := s.gate.Admit(ctx, request)
		if refusal != nil {
			return false, refusal
		}
		if w.waited { // for the approver's card; otherwise it would only repeat the decision
			permit.Finish(gateway.Outcome{Status: "started"})
		}
		byPaths = byPaths && !w.waited && !permit.Budgeted()
	}
	return byPaths && command.JudgedByPaths(), nil
}

// read gives rules the arguments as they are, and people the ones that they may see.
func (s *session) read(payload string) (action policy.Action, command *argv.ExecCommand) {
	sent, err := agentapi.DecodeCommand(payload)
	if err != nil {
		return policy.Action{Problem: err}, new(argv.ExecCommand)
	}
	command = &argv.ExecCommand{ExecSetting: argv.ExecSetting(sent.Setting)}
	for _, program := range sent.Programs {
		command.Programs = append(command.Programs, argv.ExecProgram(program))
	}
	action = command.Action()
	words := command.Words()
	for i, word := range words {
		words[i] = s.call.Hide(s.gate.Redact(word)) // before quoting or masking can cut a secret in two
	}
	action.Text = argv.Quote(argv.Mask(words))
	for i, param := range action.Params {
		action.Params[i] = s.call.Hide(param)
	}
	s.call.Withhold(&action) // if the token is in a program's path
	return action, command
}

// A waiter is a command that may be held.
type waiter struct {
	*session
	payload        string
	traced, waited bool
}

// PrepareWait implements [gateway.Waiter]. The gate hangs up when the process that asked has gone.
func (w *waiter) PrepareWait(ctx context.Context) (*gateway.Wait, error) {
	w.waited = true
	ctx, gone := context.WithCancel(ctx)
	unwatched := make(chan struct{})
	go func() {
		defer close(unwatched)
		defer gone()
		_, _ = w.reader.Peek(1) // nothing is due, so whatever comes ends the wait
	}()
	wait := &gateway.Wait{
		Context: ctx, Exact: [][]byte{[]byte(w.payload)},
		// A connection that fails any of these fails its next read as well.
		Started: func(holdID string, until time.Time) {
			_ = w.send(agentapi.FrameHeld, fmt.Sprintf("wirelatch holds this command for up to %v, until a person answers. Hold %s.", time.Until(until).Round(time.Second), holdID))
		},
		Done: func() {
			_ = w.conn.SetReadDeadline(time.Unix(1, 0))
			<-unwatched
			_ = w.conn.SetReadDeadline(time.Time{})
		},
	}
	if w.traced {
		wait.Details = []string{"A debugger controls this process, and can change the command after you approve it."}
	}
	return wait, nil
}
