package explain

import (
	"errors"
	"path"
	"strings"

	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/internal/lazy"
	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
)

var fileCall = lazy.Regexp(`^(read|list|stat|write|append|create) +([A-Za-z][\w-]*(?:/.*)?)$`)

// asFileCall completes a question if the action is one such as "read work/app/main.go".
func asFileCall(cfg *config.Config, q *config.Question, action string) (is bool, _ error) {
	parts := fileCall().FindStringSubmatch(action)
	if parts == nil {
		return false, nil
	}
	name, _, _ := strings.Cut(parts[2], "/")
	if parts[1] == "create" && cfg.Endpoints[name] == nil {
		return false, nil // it may be SQL
	}
	if q.Endpoint != "" && q.Endpoint != name {
		return true, errors.New("a file's path starts with its endpoint; leave out --endpoint")
	}
	_, below, err := files.Split(parts[2])
	if err != nil {
		return true, err
	}
	facts := files.Facts{}
	q.Endpoint, q.Verb, q.Target = name, parts[1], files.Target(below).String()
	if mode, writes := map[string]agentapi.WriteMode{"write": agentapi.Replace, "append": agentapi.Append, "create": agentapi.Create}[q.Verb]; writes {
		q.Verb, facts = string(files.Write), files.Facts{Mode: string(mode), Bytes: int64(len(q.Body))}
	}
	q.Facts = map[string]policy.Value{}
	for _, spec := range files.Vocabulary.Facts {
		if q.Facts[spec.Name], err = facts.Fact(spec.Name); err != nil {
			return true, err
		}
	}
	return true, nil
}

// unreachable is the problem of an effect on a file that no rule can open.
func unreachable(cfg *config.Config, endpoint *config.Endpoint, effect policy.Effect) error {
	if endpoint.Files == nil {
		return nil
	}
	below := effect.Target.Join("/")
	reason := forbidden.Path(below)
	if reason == nil && endpoint.Files.Root != "" {
		reason = forbidden.NewOwn(cfg.OwnFiles()).Path(path.Join(endpoint.Files.Root, below))
	}
	return forbidden.Never(path.Join(endpoint.Name, below), reason)
}
