package main

import (
	"context"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/tty"
)

// repeatAfter is how long a failure that goes on happening stays unsaid.
const repeatAfter = time.Minute

// A console writes the program's own words, a line at a time.
type console struct {
	out     io.Writer
	newline string
	level   slog.Level
	heals   bool // the verb outlives a lost connection, so its final error will not tell of one

	mu   sync.Mutex
	said map[string]time.Time // recent failures
}

func newConsole(out *os.File) *console {
	c := &console{out: out, newline: "\n", said: map[string]time.Time{}}
	if tty.IsTerminal(out) {
		c.newline = "\r\n" // it may be in raw mode, ours or that of the ssh whose ProxyCommand we are
	}
	return c
}

// fail reports the error that ends the program.
func (c *console) fail(err error) {
	text := strings.TrimPrefix(err.Error(), fault.Prefix)
	c.say(text, text)
}

// say writes a line, unless it tells of a failure that has just been told.
func (c *console) say(line, failure string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.said, func(_ string, at time.Time) bool { return time.Since(at) > repeatAfter })
	if _, told := c.said[failure]; told {
		return
	}
	if failure != "" {
		c.said[failure] = time.Now()
	}
	_, _ = io.WriteString(c.out, fault.Prefix+fault.Escape(inFlags(line))+c.newline)
}

// forgetFailures makes the next failure news again.
func (c *console) forgetFailures() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.said)
}

// handler turns the library's records into sentences: "HOST: message (name value): text or error".
type handler struct {
	console *console
	attrs   []slog.Attr
}

func (h handler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.console.level }

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.console, slices.Concat(h.attrs, attrs)}
}

func (h handler) WithGroup(string) slog.Handler { return h }

func (h handler) Handle(_ context.Context, r slog.Record) error {
	switch r.Message {
	case "connection lost":
		if !h.console.heals {
			return nil
		}
	case "listening again":
		h.console.forgetFailures()
	}
	var e entry
	for _, attr := range slices.Concat(h.attrs, slices.Collect(r.Attrs)) {
		e.add(attr)
	}
	switch {
	case r.Level < slog.LevelInfo:
		e.failure = "" // a warning or the final error follows with it
		h.console.say("debug: "+e.line(r.Message), "")
	case r.Level >= slog.LevelWarn:
		h.console.say("warning: "+e.line(r.Message), e.failure)
	default:
		h.console.say(e.line(r.Message), e.failure)
	}
	return nil
}

// An entry is a record's attributes, sorted by their place in the line.
type entry struct {
	host, text, failure string
	details             []string
}

func (e *entry) add(attr slog.Attr) {
	value := attr.Value.Resolve()
	if value.Kind() == slog.KindDuration {
		value = slog.DurationValue(value.Duration().Round(10 * time.Microsecond))
	}
	switch text := value.String(); {
	case text == "":
	case attr.Key == "host":
		e.host = text
	case attr.Key == "error":
		e.failure = strings.TrimPrefix(text, fault.Prefix)
	case attr.Key == "text", attr.Key == "detail", attr.Key == "note", attr.Key == "reason":
		e.text = text
	default:
		e.details = append(e.details, attr.Key+" "+text)
	}
}

func (e *entry) line(message string) string {
	if e.failure != "" && strings.Contains(e.failure, message) {
		return e.failure
	}
	if len(e.details) > 0 {
		message += " (" + strings.Join(e.details, ", ") + ")"
	}
	parts := []string{e.host, message, e.text, strings.TrimPrefix(e.failure, e.host+": ")}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}
