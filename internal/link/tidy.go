package link

import (
	"context"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/await"
)

// tidyUp runs a short command whose outcome nobody needs, and fails only if there is no session for it.
// Unlike Run it stays on this connection, and works while the Link is closing.
func (c *client) tidyUp(ctx context.Context, line string) error {
	ch, err := c.open(ctx, "session", nil)
	if err != nil {
		return err
	}
	go func() {
		if started, _ := ch.SendRequest("exec", true, ssh.Marshal(text{line})); started {
			_ = ch.CloseWrite()
			await.Within(statusWait, ch.gone)
		}
		_ = ch.Close()
	}()
	select {
	case <-ch.gone:
	case <-ctx.Done():
	}
	return nil
}
