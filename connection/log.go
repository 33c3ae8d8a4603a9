package connection

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"os"
	"strings"
	"syscall"
)

// NewLogger returns a logger whose lines appear in Terraform's log, each at its level. It follows
// TF_LOG_PROVIDER, else TF_LOG, and is silent if neither is set. Unlike tflog it needs no request's context,
// so it serves connections that outlive the request.
func NewLogger() *slog.Logger {
	return newLogger(processStderr{}, cmp.Or(os.Getenv("TF_LOG_PROVIDER"), os.Getenv("TF_LOG")))
}

// newLogger writes hclog's JSON, which is what Terraform parses.
func newLogger(to io.Writer, levelName string) *slog.Logger {
	if levelName == "" || strings.EqualFold(levelName, "off") {
		return slog.New(slog.DiscardHandler)
	}
	var level slog.Level
	if level.UnmarshalText([]byte(levelName)) != nil {
		level = slog.LevelDebug // Terraform takes any other word for TRACE
	}
	return slog.New(slog.NewJSONHandler(to, &slog.HandlerOptions{Level: level, ReplaceAttr: asHCLog}))
}

func asHCLog(groups []string, a slog.Attr) slog.Attr {
	switch top := len(groups) == 0; {
	case top && a.Key == slog.MessageKey:
		a.Key = "@message"
	case top && a.Key == slog.LevelKey:
		return slog.String("@level", strings.ToLower(a.Value.String()))
	case top && a.Key == slog.TimeKey && a.Value.Kind() == slog.KindTime:
		return slog.String("@timestamp", a.Value.Time().Format("2006-01-02T15:04:05.000000Z07:00"))
	case a.Value.Kind() == slog.KindDuration:
		return slog.String(a.Key, a.Value.String())
	}
	return a
}

// processStderr is the standard error with which the process began. A plugin's Serve points os.Stderr
// at a pipe whose contents Terraform logs as unexpected data.
type processStderr struct{}

func (processStderr) Write(p []byte) (written int, _ error) {
	for written < len(p) {
		n, err := syscall.Write(syscall.Stderr, p[written:])
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return written, err
		}
		written += max(n, 0)
	}
	return written, nil
}
