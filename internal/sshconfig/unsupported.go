package sshconfig

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/sshdial/sshdial/internal/pattern"
)

// checkUnsupported refuses to drop a restriction without being told to, and logs whatever else it drops.
func (e *evaluator) checkUnsupported(ctx context.Context) error {
	const override = "to connect without it, put this in Options, or after -o: "
	if e.number(rekeyTime) > 0 {
		size := e.text("RekeyLimit")
		if size == "0" {
			size = "default"
		}
		return hintAt(e.origin(rekeyTime), "RekeyLimit", errors.New("a time limit is not supported"), override+`"RekeyLimit=`+size+` 0"`)
	}
	if slices.ContainsFunc(e.wordsUnlessNone("ChannelTimeout"), limitsOurChannels) {
		return hintAt(e.origin("ChannelTimeout"), "ChannelTimeout", errors.New("closing idle channels is not supported"), override+`"ChannelTimeout=none"`)
	}
	if e.text("PubkeyAuthentication") == "host-bound" {
		e.logIgnored(ctx, keyword{name: "PubkeyAuthentication", note: "x/crypto has no host-bound login"})
	}
	for _, k := range unsupportedKeywords() {
		if text := lower(e.text(k.name)); e.has(k.name) && text != k.preset && text != "false" && k.name != "ChannelTimeout" {
			e.logIgnored(ctx, k)
		}
	}
	return nil
}

func (e *evaluator) logIgnored(ctx context.Context, k keyword) {
	level := slog.LevelWarn
	if k.quiet {
		level = slog.LevelDebug
	}
	e.log.Log(ctx, level, "ignoring an unsupported ssh_config keyword", "keyword", k.name, "at", e.origin(k.name).String(), "note", k.note)
}

func limitsOurChannels(timeout string) bool {
	kinds, period, _ := strings.Cut(timeout, "=")
	return period != "0" && slices.ContainsFunc([]string{
		"global", "session", "session:command", "session:shell", "session:subsystem:sftp", "agent-connection",
		"direct-tcpip", "direct-streamlocal@openssh.com", "forwarded-tcpip", "forwarded-streamlocal@openssh.com",
	}, func(kind string) bool { return pattern.Match(kinds, kind) })
}
