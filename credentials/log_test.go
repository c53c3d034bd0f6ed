package credentials

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
)

func TestALoggerHidesSecretsWhereverTheyAre(t *testing.T) {
	const secret = "s3cret-of-the-api"
	var (
		keeper Keeper
		output strings.Builder
	)
	keeper.Remember(secret)
	log := keeper.Logger(slog.New(slog.NewTextHandler(&output, nil)))
	log.With("a", secret).WithGroup("g").Info("b "+secret, "c", errors.New(secret), slog.Group("d", "e", []string{secret}), "rows", 3)
	if got := output.String(); strings.Contains(got, secret) || strings.Count(got, keeper.Redact(secret)) != 4 || !strings.Contains(got, "g.rows=3") {
		t.Error(got)
	}
}
