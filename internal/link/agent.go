package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/auth"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/stream"
)

// maxAgentConns bounds the connections to the agent that a server can hold open.
const maxAgentConns = 64

// forwardAgent lets the server reach the agent until the session ends.
func (s *session) forwardAgent() error {
	c := s.client
	if c.restricted != nil {
		return c.restrictedError()
	}
	if c.agentSocket() == "" {
		return &fault.Error{
			Stage: fault.Config, Err: errors.New("there is no agent to forward"),
			Hint: "set SSH_AUTH_SOCK or IdentityAgent, or name one with sshdial.Agent",
		}
	}
	c.agentSessions.Add(1)
	go func() {
		<-s.gone
		c.agentSessions.Add(-1)
	}()
	// Asked as ssh asks, with no reply: sshd answers no for a second session that shares the first one's socket.
	if _, err := s.SendRequest("auth-agent-req@openssh.com", false, nil); err != nil {
		return cmp.Or(c.confirm(), fmt.Errorf("the server closed the session: %v", err)) //nolint:errorlint // must not match io.EOF
	}
	return nil
}

func (c *client) agentSocket() string {
	settings := c.hop.Settings
	for _, source := range c.hop.Auth.Explicit {
		if source.Kind == auth.Agent {
			return auth.NamedAgent(source, settings)
		}
	}
	return cmp.Or(settings.ForwardAgentSocket, settings.IdentityAgent)
}

func (c *client) admitAgent(incoming ssh.NewChannel) {
	if c.agentSessions.Load() == 0 || c.agentConns.Load() >= maxAgentConns {
		_ = incoming.Reject(ssh.Prohibited, "agent forwarding is off")
		return
	}
	addr := stream.Addr("unix", c.agentSocket())
	conn := c.accept(incoming, addr, addr)
	if conn == nil {
		return
	}
	c.agentConns.Add(1)
	go func() {
		defer c.agentConns.Add(-1)
		ctx, cancel := context.WithTimeout(c.link.life, c.hop.Timeout)
		defer cancel()
		socket, err := auth.DialAgent(ctx, addr.String(), c.binding)
		if err != nil {
			c.link.log.Warn("the agent cannot be forwarded", "error", err.Error())
			_ = conn.Close()
			return
		}
		defer context.AfterFunc(c.link.life, func() { _ = socket.Close() })()
		stream.Relay(socket, conn, nil)
	}()
}
