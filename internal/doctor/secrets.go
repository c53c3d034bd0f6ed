package doctor

import (
	"context"
	"os"
	"slices"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/config"
)

// checkSecrets also teaches the keeper each one, so that no later finding can show it.
func checkSecrets(ctx context.Context, p *patient) []Finding {
	owners := map[string][]credentials.Source{}
	if shared := p.config.Gateway.Shared; shared != nil {
		owners["gateway.state"] = []credentials.Source{shared.URL}
		owners["gateway.state_key"] = []credentials.Source{shared.Key}
	}
	if export := p.config.Gateway.OTLP; export != nil && export.Headers != nil {
		owners["gateway.otlp_headers"] = []credentials.Source{export.Headers}
	}
	for name, credential := range p.config.Credentials {
		owners["credential."+name] = credential.Sources
	}
	for name, approver := range p.config.Approvers {
		for attribute, source := range approver.Secrets {
			owners["approver."+name+"."+attribute] = []credentials.Source{source}
		}
	}
	return each(owners, func(sources []credentials.Source) (findings []Finding) {
		for _, source := range sources {
			findings = append(findings, p.secret(ctx, source))
		}
		return findings
	})
}

func (p *patient) secret(ctx context.Context, source credentials.Source) Finding {
	_, err := p.examiner.Keeper().Read(ctx, source)
	switch source := source.(type) {
	case credentials.Env:
		if err != nil && p.running {
			return found(Warning, "%s is not set here, though the running gateway may have it", source).mend("Set %s in this shell too, to have what needs it tried.", string(source))
		}
	case credentials.File:
		if err != nil {
			return found(Failed, "%v", err).mend("Put the secret in that file, for the gateway's user alone to read.")
		}
		if info, err := os.Stat(string(source)); err == nil && info.Mode().Perm()&0o004 != 0 {
			return found(Warning, "the mode of %s lets every user read it", source).mend("chmod 600 it.")
		}
	}
	if err != nil {
		return found(Failed, "%v", err)
	}
	return found(Passed, "%s can be read", source)
}

// lacks reports whether one of the credential's secrets cannot be read.
func (p *patient) lacks(ctx context.Context, credential *config.Credential) bool {
	return credential != nil && p.config.Credentials[credential.Name] != nil && slices.ContainsFunc(credential.Sources, func(source credentials.Source) bool {
		_, err := p.examiner.Keeper().Read(ctx, source)
		return err != nil
	})
}

func untried() []Finding {
	return []Finding{found(Skipped, "not tried, since its secret cannot be read")}
}

// A checkable approver can try its service without asking anyone anything.
type checkable interface {
	Check(ctx context.Context, secrets map[string]string) (string, error)
}

func checkApprovers(ctx context.Context, p *patient) []Finding {
	return each(p.config.Approvers, func(declared *config.Approver) []Finding {
		approver, ok := declared.New().(checkable)
		if !ok {
			return []Finding{found(Skipped, "a %s approver can be tried only with a real hold", declared.Kind)}
		}
		secrets := map[string]string{}
		for attribute, source := range declared.Secrets {
			secret, err := p.examiner.Keeper().Read(ctx, source)
			if err != nil {
				return untried()
			}
			secrets[attribute] = secret.Reveal()
		}
		message, err := approver.Check(ctx, secrets)
		if err != nil {
			return []Finding{found(Failed, "%v", err)}
		}
		return []Finding{found(Passed, "%s", message)}
	})
}
