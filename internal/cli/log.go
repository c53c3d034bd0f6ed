// Package cli words what the commands show to a person. Whatever an agent may
// have written goes through [plaintext] on its way.
package cli

import (
	"context"
	"io"
	"log"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/wirelatch/wirelatch/internal/plaintext"
)

// NewLogger returns a log for a person to read. A value of several lines, such
// as a list of configuration errors, is indented below its message.
func NewLogger(w io.Writer, least slog.Level) *slog.Logger {
	return slog.New(logHandler{out: log.New(w, "", log.LstdFlags), least: least})
}

type logHandler struct {
	out   *log.Logger
	least slog.Level
	attrs []slog.Attr
	group string
}

func (h logHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.least }

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Clip(h.attrs)
	for _, attr := range attrs {
		h.attrs = append(h.attrs, slog.Attr{Key: h.group + attr.Key, Value: attr.Value})
	}
	return h
}

func (h logHandler) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	line, below := plaintext.Line(record.Message), ""
	if record.Level > slog.LevelInfo {
		line = strings.ToLower(record.Level.String()) + ": " + line
	}
	for _, attr := range h.WithAttrs(slices.Collect(record.Attrs)).(logHandler).attrs {
		switch value := attr.Value.Resolve().String(); {
		case strings.Contains(value, "\n"):
			below += "\n    " + indent(value, "    ")
		case value == "" || strings.ContainsAny(value, ` "=`):
			line += " " + attr.Key + "=" + plaintext.Line(strconv.Quote(value))
		default:
			line += " " + attr.Key + "=" + plaintext.Line(value)
		}
	}
	return h.out.Output(0, plaintext.Log(line+below))
}

// indent escapes text and puts margin before every line but the first, so that
// no line of it can pass for one of ours.
func indent(text, margin string) string {
	return strings.ReplaceAll(plaintext.Block(text), "\n", "\n"+margin)
}
