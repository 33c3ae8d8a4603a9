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

// forwardAgent lets the server reach the agent until running ends.
func (s *session) forwardAgent(running context.Context) error {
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
	context.AfterFunc(running, c.lendAgent())
	// Asked as ssh asks, with no reply: sshd answers no for a second session that shares the first one's socket.
	if _, err := s.SendRequest("auth-agent-req@openssh.com", false, nil); err != nil {
		return cmp.Or(c.confirm(), fmt.Errorf("the server closed the session: %v", err)) //nolint:errorlint // must not match io.EOF
	}
	return nil
}

// An agentLoan lasts while any command that forwards the agent runs. The server's connections to the agent end with it.
type agentLoan struct {
	life      context.Context
	end       context.CancelFunc
	borrowers int
}

func (c *client) lendAgent() (giveBack func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.agentLoan == nil {
		c.agentLoan = new(agentLoan)
		c.agentLoan.life, c.agentLoan.end = context.WithCancel(c.link.life)
	}
	c.agentLoan.borrowers++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.agentLoan.borrowers--; c.agentLoan.borrowers == 0 {
			c.agentLoan.end()
			c.agentLoan = nil
		}
	}
}

func (c *client) agentSocket() string {
	settings := c.hop.Settings
	for _, source := range c.hop.Auth.Explicit {
		if source.Kind == auth.Agent {
			return auth.NamedAgent(source, settings)
		}
	}
	if settings.ForwardAgentMissing {
		return ""
	}
	return cmp.Or(settings.ForwardAgentSocket, settings.IdentityAgent)
}

func (c *client) admitAgent(incoming ssh.NewChannel) {
	c.mu.Lock()
	loan := c.agentLoan
	c.mu.Unlock()
	if loan == nil || c.agentConns.Load() >= maxAgentConns {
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
		ctx, cancel := context.WithTimeout(loan.life, c.hop.Timeout)
		defer cancel()
		socket, err := auth.DialAgent(ctx, addr.String(), c.binding)
		if err != nil {
			c.link.log.Warn("the agent cannot be forwarded", "error", err.Error())
			_ = conn.Close()
			return
		}
		defer context.AfterFunc(loan.life, func() { _, _ = socket.Close(), conn.Close() })()
		stream.Relay(socket, conn, nil)
	}()
}
