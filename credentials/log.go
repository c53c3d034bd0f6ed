package credentials

import (
	"context"
	"log/slog"
)

// Logger returns log with every secret that k knows hidden, whoever forgets to.
func (k *Keeper) Logger(log *slog.Logger) *slog.Logger {
	return slog.New(redacting{log.Handler(), k})
}

type redacting struct {
	slog.Handler
	keeper *Keeper
}

func (h redacting) WithGroup(name string) slog.Handler {
	return redacting{h.Handler.WithGroup(name), h.keeper}
}

func (h redacting) WithAttrs(attrs []slog.Attr) slog.Handler {
	return redacting{h.Handler.WithAttrs(h.redactAll(attrs)), h.keeper}
}

func (h redacting) Handle(ctx context.Context, record slog.Record) error {
	clean := slog.NewRecord(record.Time, record.Level, h.keeper.Redact(record.Message), record.PC)
	for attr := range record.Attrs {
		clean.AddAttrs(h.redact(attr))
	}
	return h.Handler.Handle(ctx, clean)
}

func (h redacting) redact(attr slog.Attr) slog.Attr {
	switch attr.Value = attr.Value.Resolve(); attr.Value.Kind() {
	case slog.KindString, slog.KindAny:
		attr.Value = slog.StringValue(h.keeper.Redact(attr.Value.String()))
	case slog.KindGroup:
		attr.Value = slog.GroupValue(h.redactAll(attr.Value.Group())...)
	}
	return attr
}

func (h redacting) redactAll(attrs []slog.Attr) (clean []slog.Attr) {
	for _, attr := range attrs {
		clean = append(clean, h.redact(attr))
	}
	return clean
}
