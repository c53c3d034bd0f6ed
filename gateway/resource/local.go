package resource

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/gateway/web"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/forbidden"
	"github.com/wirelatch/wirelatch/parsers/files"
	"github.com/wirelatch/wirelatch/policy"
)

// judgeLocalWrite takes a write on the agent's own machine through the gate, and carries out nothing.
func judgeLocalWrite(c *web.APICall) {
	asked, ok := web.Decode[agentapi.LocalWrite](c)
	if !ok {
		return
	}
	request := &gateway.Request{Protocol: "hook"}
	request.Action.Text = fmt.Sprintf("%.100s %.5000s, on the agent's own machine", asked.Tool, asked.Path)
	name, err := files.Clean(asked.Path)
	if err == nil && !path.IsAbs(asked.Path) {
		err = errors.New("a local path must be absolute")
	}
	if name = path.Join("/", name); err == nil {
		var below string
		cfg := c.Gate.Config()
		if reason := forbidden.NewOwn(cfg.OwnFiles()).Path(name); reason != nil {
			err = forbidden.Never(name, reason)
		}
		if request.Endpoint, below = rootOf(c, cfg, name); request.Endpoint != nil {
			facts := files.Facts{Mode: string(agentapi.Replace), Bytes: int64(len(asked.Change))}
			request.Action.Effects = []policy.Effect{files.Effect(files.Write, below, facts)}
			if err == nil && request.Endpoint.Files.ReadOnly {
				err = fmt.Errorf("endpoint %q is only to be read; ask its owner", request.Endpoint.Name)
			}
		}
	}
	if request.Action.Problem = err; err == nil && request.Endpoint == nil {
		if !c.Barred() {
			web.Reply(c, agentapi.Judged{})
		}
		return
	}
	permit, ok := c.Admit(request, func(wait *gateway.Wait) error {
		wait.Body = []byte(asked.Change)
		wait.Details = []string{"The agent's own tool makes this change, and the gateway cannot check that it is the one shown."}
		return nil
	})
	if ok {
		permit.Finish(gateway.Outcome{Status: "left to the agent"})
		web.Reply(c, agentapi.Judged{Receipt: receiptOf(c, &permit), Endpoint: request.Endpoint.Name})
	}
}

// rootOf finds the innermost root that an absolute path is below. Of several
// that are the same folder, it prefers one that the agent can reach.
func rootOf(c *web.APICall, cfg *config.Config, name string) (found *config.Endpoint, below string) {
	for _, key := range slices.Sorted(maps.Keys(cfg.Endpoints)) {
		endpoint := cfg.Endpoints[key]
		if endpoint.Files == nil || endpoint.Backend != "" {
			continue
		}
		for _, root := range []string{path.Clean(endpoint.Files.Root), forbidden.Real(endpoint.Files.Root)} {
			root = strings.TrimSuffix(root, "/") + "/"
			if !strings.HasPrefix(forbidden.Fold(name), forbidden.Fold(root)) {
				continue
			}
			rest := strings.Join(strings.Split(name, "/")[strings.Count(root, "/"):], "/")
			if rest != "" && (found == nil || len(rest) < len(below) || (rest == below && cfg.Policy.Reaches(c.Identity.Agent, key, c.Identity.Profiles...))) {
				found, below = endpoint, rest
			}
		}
	}
	return found, below
}
