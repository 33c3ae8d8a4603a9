package main

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAWarningNamesItsHostOnceAndKeepsAnotherHop(t *testing.T) {
	var out strings.Builder
	log := slog.New(handler{console: &console{out: &out, newline: "\n", recentFailures: map[string]time.Time{}}})
	log.Warn("written bytes may be lost", "host", "h", "error", "sshdial: h: closed early")
	log.Warn("written bytes may be lost", "host", "h", "error", "sshdial: gate: closed early")
	assert.Equal(t, "sshdial: warning: h: written bytes may be lost: closed early\n"+
		"sshdial: warning: h: written bytes may be lost: gate: closed early\n", out.String())
}
