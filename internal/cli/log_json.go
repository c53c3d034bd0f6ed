package cli

import (
	"io"
	"log/slog"

	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// NewJSONLogger returns a log with an object on each line. It is safe on a terminal
// both as it is and decoded, though JSON itself escapes only a few of the controls.
func NewJSONLogger(w io.Writer, least slog.Level) *slog.Logger {
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: least, ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if kind := attr.Value.Kind(); kind == slog.KindString || kind == slog.KindAny || kind == slog.KindDuration {
			attr.Value = slog.StringValue(plaintext.Log(plaintext.Block(attr.Value.String())))
		}
		return attr
	}}))
}
