package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// MaxOverlap is how long old keys can go on counting after a rotation.
const MaxOverlap = 90 * 24 * time.Hour

var errKeyRetired = errors.New("the key that signed the token has been replaced")

// RotateKeys replaces the signing key and the CA, and returns when the old ones stop
// counting. With no overlap, every token, grant and connection of theirs ends now.
func (g *Gate) RotateKeys(ctx context.Context, overlap time.Duration, by string) (until time.Time, err error) {
	if overlap < 0 || overlap > MaxOverlap {
		return until, fmt.Errorf("an overlap lasts up to %.0fh", MaxOverlap.Hours())
	}
	err = g.change(ctx, func(ctx context.Context) (err error) {
		until, err = g.Access.RotateKeys(ctx, g.Authority, overlap)
		return err
	})
	if err != nil {
		return until, fmt.Errorf("the rotation is incomplete; run it again: %w", err)
	}
	g.Note(context.WithoutCancel(ctx), "keys-rotated", by, "the old keys count until "+until.UTC().Format(time.RFC3339))
	return until, nil
}
