package client

import (
	"context"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/pool"
	"github.com/sshdial/sshdial/internal/remote"
	"github.com/sshdial/sshdial/internal/setting"
)

// NewClient logs in once more, outside the pool, and gives the connection away.
func (c *Client) NewClient(ctx context.Context) (*ssh.Client, error) {
	if err := context.Cause(c.Life()); err != nil {
		return nil, fault.At(fault.Connect, c.Name(), err)
	}
	ctx, cancel := c.Scope(ctx)
	defer cancel()
	conn, err := c.newAttempt(pool.Spare).logIn(ctx)
	if err != nil {
		return nil, err
	}
	own, ok := conn.(interface {
		HandOver(remote.Conn) (*ssh.Client, error)
	})
	if !ok { // each stream is an ssh of its own
		refusal := fault.At(fault.Config, c.Name(), fault.Errorf("on this system, a connection made by %s cannot be handed over", setting.SystemSSH))
		conn.Close(refusal)
		return nil, refusal
	}
	return own.HandOver(conn)
}
