package transfer_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/internal/rig"
	"github.com/sshdial/sshdial/transfer"
)

// farAway returns a Dialer on a link that is long enough for further sessions to pay.
func farAway(t *testing.T, host *rig.Host, cfg *sshdial.Config) *sshdial.Dialer {
	relay := rig.StartRelay(t, host.Addr)
	relay.SetDelay(5 * time.Millisecond)
	return newDialer(t, host.URIAt(relay.Addr), cfg)
}

func TestALargeFileTakesAsManySessionsAsItMay(t *testing.T) {
	data := random(9 << 20)
	from := writeFile(t, rig.Dir(t)+"/from", data)
	bothWays(t, func(t *testing.T, copy copyFunc) {
		host, to := openSSH(t), rig.Dir(t)+"/to"
		d := farAway(t, host, configFor(host))
		sessions := func() int { return strings.Count(host.Log(), "Starting session") }
		require.NoError(t, copy(t.Context(), d, from, to, &transfer.Options{Sessions: 1}))
		assert.Equal(t, 1, sessions())

		require.NoError(t, copy(t.Context(), d, from, to, once(1, func() {
			assert.Eventually(t, func() bool { return sessions() == 1+3 }, time.Minute, 5*time.Millisecond)
		})))
		requireContent(t, to, data)
	})
}

func TestOneSessionIsEnoughWhereNoFurtherLoginSucceeds(t *testing.T) {
	data := random(9 << 20)
	from := writeFile(t, rig.Dir(t)+"/from", data)
	for name, further := range map[string]func(context.Context) string{
		"it is refused":      func(context.Context) string { return "wrong" },
		"it is not answered": func(ctx context.Context) string { <-ctx.Done(); return "" },
	} {
		t.Run(name, func(t *testing.T) {
			host := &rig.StartSSHD(t, rig.SSHDConfig{Lines: []string{"MaxSessions 1"}, Password: "123456", KeyboardInteractive: true}).Host
			var asked atomic.Int32
			cfg := configFor(host)
			cfg.Auth, cfg.Options = nil, []string{"PreferredAuthentications=keyboard-interactive", "NumberOfPasswordPrompts=1"}
			cfg.Prompt.Secret = func(ctx context.Context, _ sshdial.Question) (string, error) {
				if asked.Add(1) == 1 {
					return "123456", nil
				}
				return further(ctx), nil
			}
			require.NoError(t, transfer.Upload(t.Context(), farAway(t, host, cfg), from, "to", nil))
			requireContent(t, host.Home+"/to", data)
			assert.LessOrEqual(t, asked.Load(), int32(2))
		})
	}
}

func TestMoreFilesThanTheServerCanHaveOpenSurviveALoss(t *testing.T) {
	script := rig.Script(t, rig.Dir(t), "sftp", "ulimit -n 256; exec /usr/lib/openssh/sftp-server")
	host, from := openSSH(t, "ForceCommand "+script), manyFiles(t, 4, 150, 100)
	bothWays(t, func(t *testing.T, copy copyFunc) {
		d, relay := dialThroughRelay(t, host)
		relay.SetDelay(5 * time.Millisecond)
		to := rig.Dir(t) + "/to"
		require.NoError(t, copy(t.Context(), d, from, to, once(1, relay.Reset)))
		assert.Equal(t, snapshot(t, from), snapshot(t, to))
	})
}
