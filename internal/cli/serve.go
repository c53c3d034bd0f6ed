package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/wirelatch/wirelatch/internal/config"
)

// Listening says where a gateway listens and what to do next. Program is how
// to call wirelatch with this configuration.
func Listening(cfg *config.Config, program string) string {
	agent := cmp.Or(append(slices.Sorted(maps.Keys(cfg.Agents)), "AGENT")...)
	var tunnel string
	if listen := cfg.Gateway.WireGuard.Listen; listen != "" {
		tunnel = "  wireguard " + listen + " (UDP)\n"
	}
	return fmt.Sprintf(`Wirelatch is listening, with %s.
  postgres  %s
  proxy     %s
%s  state     %s
Next, in the agent's terminal:
  eval "$(%s env %s)"
`, Summary(cfg), cfg.Gateway.Postgres, cfg.Gateway.Proxy, tunnel, cfg.Gateway.StateDir, program, agent)
}

// Summary counts what a configuration declares.
func Summary(cfg *config.Config) string {
	return fmt.Sprintf("%s, %s and %s", count(len(cfg.Agents), "agent"), count(len(cfg.Endpoints), "endpoint"), count(len(cfg.Rules), "rule"))
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
