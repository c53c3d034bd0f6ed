package access

import (
	"context"
	"errors"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/store"
)

// With opens the store for one use, whether or not a gateway has it open. It is
// for reading and for minting: any other change must go through the gateway.
func With[T any](ctx context.Context, settings config.Settings, use func(Store, context.Context) (T, error)) (result T, err error) {
	if err := settings.MakeStateDir(); err != nil {
		return result, err
	}
	var s Store
	if s.Signer, err = credentials.OpenSigner(settings.StateDir); err != nil {
		return result, err
	}
	if s.DB, err = store.Open(ctx, settings.StateDir); err != nil {
		return result, err
	}
	result, err = use(s, ctx)
	return result, errors.Join(err, s.DB.Close())
}
