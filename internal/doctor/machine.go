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

// checkKernel only warns, since a gateway's machine need not run any agent.
func checkKernel(ctx context.Context, p *patient) []Finding {
	if p.Probe == nil {
		return nil
	}
	support := p.Probe(ctx)
	if support.Confine != nil {
		return []Finding{found(Warning, "`wirelatch run` cannot confine a command here: %v", support.Confine)}
	}
	findings := []Finding{found(Passed, "`wirelatch run` can confine a command")}
	if support.Capture != nil {
		findings = append(findings, found(Warning, "a confined program that ignores the proxy variables will reach nothing: %v", support.Capture).
			mend("Let this user open /dev/net/tun."))
	}
	if !support.OwnSockets {
		findings = append(findings, found(Warning, "this kernel cannot tell a confined command's Unix sockets from the host's, so it gets none").
			mend("Use Linux 7.1 or later with Landlock, or see `run --host-sockets`."))
	}
	return findings
}
