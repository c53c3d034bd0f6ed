package access

import (
	"context"
	"fmt"
	"strings"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/config"
)

// Renewer keeps refresh tokens among the shared keys, and is nil for a gateway on its
// own. Each use makes its own connections, since it keeps them while a service answers.
func Renewer(settings config.Settings) credentials.Renewer {
	if settings.Shared == nil {
		return nil
	}
	return func(ctx context.Context, name, first string, spend func(string) (string, error)) error {
		s, err := Open(ctx, settings)
		if err != nil {
			return err
		}
		defer s.DB.Close()
		unlock, err := s.Replica.LockLong(ctx, name)
		if err != nil {
			return err
		}
		defer unlock()
		stored, err := s.Keys.Load(name, func() ([]byte, error) { return []byte(first), nil })
		if err != nil {
			return err
		}
		latest := strings.TrimSpace(string(stored))
		next, err := spend(latest)
		if err != nil || next == latest {
			return err
		}
		if err := s.Keys.Replace(name, []byte(next)); err != nil {
			return fmt.Errorf("%w: %w", credentials.ErrRefreshTokenLost, err)
		}
		return nil
	}
}
