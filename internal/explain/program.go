package explain

import (
	"cmp"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/parsers/argv"
	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
)

const gitCaveat = "No repository was looked at, so each name is taken for a branch. The files that git would print or change are judged when it runs."

// readProgram reads `git ENDPOINT/repo ARGS` and `tool NAME ARGS`, with or without
// wirelatch before them. For any other command it returns nil.
func readProgram(cfg *config.Config, q config.Question) *Reading {
	words, _ := argv.Split(q.Command) // whoever reads it next says what is wrong with it
	if len(words) > 0 && words[0] == "wirelatch" {
		words = words[1:]
	}
	if len(words) < 2 {
		return nil
	}
	name, path, unclear := files.Split(words[1])
	endpoint := cfg.Endpoints[name]
	if endpoint == nil || cmp.Or(q.Endpoint, name) != name {
		return nil
	}
	reading := &Reading{Action: policy.Action{Endpoint: name, Text: argv.Quote(words)}}
	switch action := &reading.Action; {
	case words[0] == "tool" && endpoint.Tool != nil:
		var effect policy.Effect
		if effect, action.Problem = endpoint.Tool.Read(words[2:]); action.Problem == nil {
			action.Effects = []policy.Effect{effect}
		}
	case words[0] == "git" && endpoint.Files != nil:
		reading.Caveat = gitCaveat
		if action.Problem = cmp.Or(unclear, forbidden.Reach(words[1], path)); action.Problem == nil {
			action.Effects, action.Problem = gitEffects(path, words[2:])
		}
	default:
		return nil
	}
	return reading
}

func gitEffects(repository string, args []string) ([]policy.Effect, error) {
	command, err := argv.ParseGit(args)
	if err != nil {
		return nil, err
	}
	scope, err := command.Scope(argv.NoRepository{})
	if err != nil {
		return nil, err
	}
	return command.Effects(files.Target(repository), scope), nil
}
