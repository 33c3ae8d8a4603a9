package main

import (
	"context"
	"log/slog"
	"slices"

	"github.com/hashicorp/terraform-plugin-log/tflog"
)

// tflogHandler passes the library's log to Terraform's, which does the filtering.
type tflogHandler struct {
	ctx   context.Context // tflog keeps its logger in a request's context, and a tunnel logs between requests
	attrs []slog.Attr
}

func (tflogHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h tflogHandler) Handle(_ context.Context, r slog.Record) error {
	fields := map[string]any{}
	r = r.Clone()
	r.AddAttrs(h.attrs...)
	for a := range r.Attrs {
		fields[a.Key] = a.Value.Resolve().String()
	}
	switch {
	case r.Level >= slog.LevelWarn:
		tflog.Warn(h.ctx, r.Message, fields)
	case r.Level >= slog.LevelInfo:
		tflog.Info(h.ctx, r.Message, fields)
	default:
		tflog.Debug(h.ctx, r.Message, fields)
	}
	return nil
}

func (h tflogHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return tflogHandler{h.ctx, slices.Concat(h.attrs, attrs)}
}

// WithGroup flattens groups, as tflog has none.
func (h tflogHandler) WithGroup(string) slog.Handler { return h }
