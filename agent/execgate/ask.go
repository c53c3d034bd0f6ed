package execgate

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/wirelatch/wirelatch/agent/client"
	"github.com/wirelatch/wirelatch/internal/agentapi"
)

// Ask has one command judged that something else would then run in dir, where no
// gate is on. It waits for a hold. The error is nil if the command is allowed, a
// [*Refusal] if it is not, and [ErrNoEndpoint] if there is nothing to judge it by.
func Ask(ctx context.Context, c *client.Client, words []string, dir string) error {
	if len(words) == 0 {
		return errors.New("the command is empty")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	dir = realPath(dir)
	home, _ := os.UserHomeDir() // without one, no path counts as home
	called := lookUp(words[0], dir)
	command := agentapi.Command{
		Programs: []agentapi.Program{{Path: realPath(called), Called: called, Args: words}},
		Setting:  agentapi.Setting{Dir: dir, Project: dir, Home: home},
	}
	payload, err := command.Encode()
	if err != nil {
		return err
	}
	gateway, err := Connect(ctx, c)
	if err != nil {
		return err
	}
	defer gateway.Close()
	return gateway.judge(ctx, agentapi.FrameJudge, payload, silent{})
}

// lookUp takes a name that is not on the PATH to be in /usr/bin, since the shell
// that runs it may have another PATH.
func lookUp(name, dir string) string {
	if !strings.Contains(name, "/") {
		found, err := exec.LookPath(name)
		if err != nil {
			return filepath.Join("/usr/bin", name)
		}
		name = found
	}
	return absolute(dir, name)
}

func absolute(dir, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}

func realPath(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return name
}

type silent struct{}

func (silent) tell(string)   {}
func (silent) meanwhile()    {}
func (silent) allowed(bool)  {}
func (silent) present() bool { return true }

// Options say what commands are judged by.
type Options struct {
	Gateway *Gateway

	// Home and Project are the agent's home folder and the folder that it starts in.
	Home, Project string
}
