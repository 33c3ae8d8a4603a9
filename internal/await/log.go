package await

import (
	"context"
	"log/slog"
)

// GuardLog returns a logger that passes records to log through a Queue. Nil gives a silent one.
func GuardLog(log *slog.Logger) *slog.Logger {
	if log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(guardedHandler{log.Handler(), new(Queue)})
}

type guardedHandler struct {
	next  slog.Handler
	queue *Queue
}

func (h guardedHandler) Enabled(ctx context.Context, level slog.Level) bool {
	enabled, _ := Catch(func() (bool, error) { return h.next.Enabled(ctx, level), nil })
	return enabled
}

func (h guardedHandler) Handle(ctx context.Context, r slog.Record) error {
	r = r.Clone()
	h.queue.Do(func() { _ = h.next.Handle(ctx, r) })
	return nil
}

func (h guardedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return h.derive(func() slog.Handler { return h.next.WithAttrs(attrs) })
}

func (h guardedHandler) WithGroup(name string) slog.Handler {
	return h.derive(func() slog.Handler { return h.next.WithGroup(name) })
}

// derive keeps the present handler if the program's cannot make another.
func (h guardedHandler) derive(with func() slog.Handler) slog.Handler {
	if next, _ := Catch(func() (slog.Handler, error) { return with(), nil }); next != nil {
		h.next = next
	}
	return h
}
