package link

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/auth"
	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/route"
)

// A client is one SSH connection that is logged in.
type client struct {
	link       *Link
	hop        *route.Hop
	conn       ssh.Conn
	transport  *transport
	via        *client // the jump host, which Link.watch closes with it
	master     bool    // conn is a ControlMaster's
	restricted error   // why nothing may be forwarded
	binding    auth.Binding

	certificateForbids bool // the login was by a certificate without permit-port-forwarding

	failure  atomic.Pointer[fault.Error]
	dropped  atomic.Bool   // bytes that were written may have been lost, and no Read or Write has said so
	dead     chan struct{} // closed once failure is set
	finished chan struct{} // closed once x/crypto and any ProxyCommand have stopped

	firstSession chan struct{} // held while the server is asked for the first session
	hadSession   atomic.Bool
	users        int // guarded by link.mu

	agentConns    atomic.Int32
	channelCloses atomic.Int64

	mu        sync.Mutex
	nextProbe chan struct{}
	probing   bool
	keepAlive *time.Timer
	agentLoan *agentLoan
	listeners map[target]*Listener

	policyProbe func() bool
}

func (c *client) start(channels <-chan ssh.NewChannel, requests <-chan *ssh.Request) {
	c.dead, c.finished, c.firstSession = make(chan struct{}), make(chan struct{}), make(chan struct{}, 1)
	c.policyProbe = sync.OnceValue(c.forbidsForwarding)
	if c.hop.KeepAlive > 0 && !c.master {
		c.startKeepAlive()
	}
	go c.serve(channels, requests)
}

// serve answers the server one request at a time, so a flood of them only slows the server down.
func (c *client) serve(channels <-chan ssh.NewChannel, requests <-chan *ssh.Request) {
	for channels != nil || requests != nil {
		select {
		case incoming, ok := <-channels:
			if !ok {
				channels = nil
			} else {
				c.admit(incoming)
			}
		case request, ok := <-requests:
			if !ok {
				requests = nil
			} else {
				_ = request.Reply(false, nil)
			}
		}
	}
	c.lose(c.conn.Wait())
	c.transport.release()
	close(c.finished)
}

func (c *client) admit(incoming ssh.NewChannel) {
	switch incoming.ChannelType() {
	case "forwarded-tcpip", "forwarded-streamlocal@openssh.com":
		c.admitForwarded(incoming)
	case "auth-agent@openssh.com":
		c.admitAgent(incoming)
	default:
		_ = incoming.Reject(ssh.UnknownChannelType, "not asked for")
	}
}

// lose ends the client because x/crypto has failed.
func (c *client) lose(sshErr error) {
	if earlier, ok := errors.AsType[*fault.Error](c.transport.err()); ok && errors.Is(earlier, fault.ErrConnectionLost) {
		c.end(earlier) // it was the jump host
		return
	}
	c.end(c.lost(c.transport.explain(sshErr)))
}

func (c *client) lost(cause error) *fault.Error {
	return &fault.Error{
		Stage: fault.Connect, Host: c.hop.Name, Err: fmt.Errorf("%w: %w", fault.ErrConnectionLost, cause),
		Hint: "the next dial logs in again",
	}
}

func (c *client) end(err *fault.Error) {
	if !c.failure.CompareAndSwap(nil, err) {
		return
	}
	close(c.dead)
	c.mu.Lock()
	if c.keepAlive != nil {
		c.keepAlive.Stop()
	}
	c.mu.Unlock()
	_ = c.transport.Close()
}

func (c *client) close() { c.end(&fault.Error{Stage: fault.Open, Host: c.hop.Name, Err: errClosed}) }

// closeAndWait closes the client and the jump hosts before it.
func (c *client) closeAndWait() {
	c.close()
	if c.via != nil {
		c.via.closeAndWait()
	}
	<-c.finished
}

// err says why the client has ended, if it has.
func (c *client) err() error {
	if err := c.failure.Load(); err != nil {
		return err
	}
	return nil
}

// broke is for a caller that x/crypto has just failed: it returns the cause, which serve may not have seen yet.
func (c *client) broke(sshErr error) error {
	if !await.Within(time.Second, c.dead) {
		c.lose(sshErr)
	}
	return c.err()
}

var errClosed = await.Own(fault.Worded("the Dialer is closed", net.ErrClosed))
