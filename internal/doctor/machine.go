package doctor

import (
	"context"

	"github.com/wirelatch/wirelatch/gateway/tunnel"
	"github.com/wirelatch/wirelatch/internal/box"
)

func checkTunnel(ctx context.Context, p *patient) (findings []Finding) {
	if p.config != nil && p.config.Gateway.WireGuard.Listen != "" {
		finding := found(Passed, "its UDP port is free, and the host that peers dial resolves")
		if err := tunnel.Check(ctx, p.config, p.running); err != nil {
			finding = found(Failed, "%v", err)
		} else if p.running {
			finding.Message = "its UDP port is bound, and the host that peers dial resolves"
		}
		findings = append(findings, finding.about(p.config.Gateway.WireGuard.Listen))
	}
	joined, err := box.Load()
	if joined != nil {
		_, err = joined.Current(ctx)
	}
	switch {
	case err != nil:
		findings = append(findings, found(Failed, "%v", err))
	case joined != nil:
		findings = append(findings, found(Passed, "this box reaches its gateway, which knows it"))
	}
	return findings
}
