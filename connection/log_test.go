package connection

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheLogIsInTerraformsFormatAndFollowsItsLevel(t *testing.T) {
	for level, lines := range map[string]int{"": 0, "OFF": 0, "error": 0, "warn": 1, "INFO": 1, "debug": 2, "TRACE": 2, "JSON": 2, "1": 2} {
		var out strings.Builder
		log := newLogger(&out, level).With("host", "gate")
		log.Warn("not ready", "next", time.Second, "error", errors.New("refused"))
		log.Debug("tried")
		assert.Equal(t, lines, strings.Count(out.String(), "\n"), level)
		if lines > 0 {
			assert.Regexp(t, `^\{"@timestamp":"[-\d]+T[:\d]+\.\d{6}[^"]+","@level":"warn","@message":"not ready","host":"gate","next":"1s","error":"refused"\}\n`, out.String())
		}
	}
}
