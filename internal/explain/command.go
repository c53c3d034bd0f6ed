package explain

import (
	"strings"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/parsers/argv"
)

const exampleCaveat = "No file was looked at. A bare name is taken to be in /usr/bin, the home folder to be " + argv.ExecExampleHome +
	",\nand the working folder " + argv.ExecExampleProject + ". Links and a script's interpreter would add effects."

func takesCommands(e *config.Endpoint) bool { return e.Exec != nil }

// asCommand reports whether an action is a command: it starts with a prompt, or
// there is no other kind of endpoint that it could be meant for.
func asCommand(cfg *config.Config, q config.Question, action string) (string, bool) {
	if command, ok := strings.CutPrefix(action, "$ "); ok {
		return command, true
	}
	if q.Command = action; readProgram(cfg, q) != nil {
		return action, true
	}
	if endpoint := cfg.Endpoints[q.Endpoint]; endpoint != nil {
		return action, takesCommands(endpoint)
	}
	for _, endpoint := range cfg.Endpoints {
		if !takesCommands(endpoint) {
			return "", false
		}
	}
	return action, len(cfg.Endpoints) > 0
}

func (r *Reader) readCommand(q config.Question) (*Reading, error) {
	if reading := readProgram(r.config, q); reading != nil {
		return reading, nil
	}
	endpoint, err := endpointFor(r.config, q, "a command", takesCommands)
	if err != nil {
		return nil, err
	}
	command, err := argv.ExecExample(q.Command)
	if err != nil {
		return nil, err
	}
	reading := &Reading{Action: command.Action(), Caveat: exampleCaveat}
	reading.Action.Endpoint = endpoint.Name
	return reading, nil
}
