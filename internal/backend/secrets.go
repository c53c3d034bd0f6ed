package backend

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/wirelatch/wirelatch/credentials/scrub"
	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/resources"
	"github.com/wirelatch/wirelatch/resources/git"
	"github.com/wirelatch/wirelatch/resources/process"
)

// ownSecrets are those of this machine's credential blocks. The gateway does not know
// them, so they are taken out of each result here.
type ownSecrets struct{ *scrub.Set }

// readSecrets fails if one cannot be read, since it could then not be hidden.
func (b *backend) readSecrets(ctx context.Context, cfg *config.Config) (ownSecrets, error) {
	for name, credential := range cfg.Credentials {
		for _, source := range credential.Sources {
			if _, err := b.keeper.Read(ctx, source); err != nil {
				return ownSecrets{}, fmt.Errorf("%s: credential %q: %w", config.Position(credential.At), name, err)
			}
		}
	}
	return ownSecrets{b.keeper.Secrets()}, nil
}

// cleaned is op with clean applied to its result, and with no secret in its failure.
func cleaned[In, Out any](s ownSecrets, op resources.Op[In, Out], clean func(*Out)) resources.Operation {
	return resources.Op[In, Out]{Name: op.Name, Run: func(ctx context.Context, call *resources.Call, in In) (Out, error) {
		out, err := op.Run(ctx, call, in)
		if failure, ok := errors.AsType[*resources.Error](err); ok {
			return out, resources.Fail(failure.Status, s.Replace(failure.Hint), "%s", s.Replace(failure.Message))
		}
		if clean != nil {
			clean(&out)
		}
		return out, err
	}}.Remote()
}

// read takes a margin, so that a secret cannot be read a piece at a time.
func (s ownSecrets) read() resources.Op[resources.Span, agentapi.FileContent] {
	op := resources.Read
	op.Run = func(ctx context.Context, call *resources.Call, span resources.Span) (agentapi.FileContent, error) {
		return resources.ReadMasked(span, s.Set, func(wider resources.Span) (agentapi.FileContent, error) { return resources.Read.Run(ctx, call, wider) })
	}
	return op
}

func (s ownSecrets) entries(found *agentapi.FileEntries) {
	for i := range found.Entries {
		found.Entries[i].Path = s.Replace(found.Entries[i].Path)
	}
	found.Next = s.Replace(found.Next)
}

func (s ownSecrets) former(former *resources.Former) {
	masked := s.Mask(former.Content)
	former.Content, former.Masked = masked, !bytes.Equal(masked, former.Content)
}

func (s ownSecrets) output(result *process.Result) {
	result.Stdout, result.Stderr = s.Mask(result.Stdout), s.Mask(result.Stderr)
	for i, note := range result.Notes {
		result.Notes[i] = s.Replace(note)
	}
}

func (s ownSecrets) reply(reply *git.Reply) { s.output(&reply.Result) }
