package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/stream"
)

const (
	// backlog is how many connections may wait for Accept.
	backlog = 128
	// unbindWait bounds how long Close waits for the server to let go of the address.
	unbindWait = 2 * time.Second
)

// Listener listens on the server, and does so again after a loss, for as long as someone is in Accept.
type Listener struct {
	link     *Link
	at       target // fixed once Listen has returned
	incoming chan *stream.Conn
	life     context.Context
	stop     context.CancelFunc
	close    func() error

	// OnHealing, if set before Accept, hears of each failure that Accept goes on to retry, and then of nil.
	OnHealing func(error)

	binding    sync.Mutex // held while bound is changed
	bound      *client    // nil after a loss
	madeSocket bool
}

// Listen asks the server to listen. No host means its loopback, and "*" all its addresses.
func (l *Link) Listen(ctx context.Context, network, addr string) (*Listener, error) {
	if network != "unix" {
		_, addr = SplitAddress(addr)
	}
	at, err := parseTarget(network, addr)
	if err != nil {
		return nil, fault.At(fault.Config, l.Name(), err)
	}
	if at.network == "tcp" && at.host == "*" {
		at.host = "" // RFC 4254's word for it
	}
	// Asked for localhost, sshd settles for ::1 alone when the port is taken on 127.0.0.1, and says nothing.
	unstated := at.network == "tcp" && at.host == "localhost" && strings.HasPrefix(addr, ":")
	if unstated {
		at.host = "127.0.0.1"
	}
	ln := &Listener{link: l, at: at, incoming: make(chan *stream.Conn, backlog)}
	ln.life, ln.stop = context.WithCancel(l.life)
	ln.close = sync.OnceValue(ln.shutDown)
	ctx, cancel := l.scope(ctx)
	defer cancel()
	port, err := ln.bind(ctx)
	if errors.Is(err, fault.ErrConnectionLost) {
		port, err = ln.bind(ctx)
	}
	if unstated && errors.Is(err, errBindRefused) && l.refusesAnyPort(ctx, at) {
		ln.at.host = "localhost" // the name that ssh sends, and so the one in many a PermitListen
		port, err = ln.bind(ctx)
	}
	if err == nil {
		ln.at.port = port
		err = l.Own(ln)
	}
	if err != nil {
		_ = ln.Close()
		return nil, err
	}
	return ln, nil
}

// Accept implements net.Listener. It fails only when closed, or when logging in again cannot help;
// a later call tries again.
func (ln *Listener) Accept() (net.Conn, error) {
	for {
		c, err := ln.heal()
		if ln.life.Err() != nil {
			return nil, &net.OpError{Op: "accept", Net: ln.at.network, Addr: ln.Addr(), Err: net.ErrClosed}
		}
		if err != nil {
			return nil, err
		}
		select {
		case conn := <-ln.incoming:
			return conn, nil
		case <-c.dead:
		case <-ln.life.Done():
		}
	}
}

// heal returns the client that listens, binding again with backoff if the last one was lost.
func (ln *Listener) heal() (*client, error) {
	ln.binding.Lock()
	defer ln.binding.Unlock()
	if ln.bound != nil && ln.bound.err() != nil {
		ln.tell(ln.bound.err())
		ln.link.release(ln.bound)
		ln.bound = nil
	}
	pause := await.Backoff{First: 100 * time.Millisecond, Most: 10 * time.Second}
	for ln.bound == nil {
		_, err := ln.bind(ln.life)
		if err == nil {
			ln.link.log.Info("listening again", "host", ln.bound.hop.Name, "address", ln.Addr().String())
			ln.tell(nil)
			break
		}
		// The server refuses the address until it has noticed that the old connection is gone.
		if ln.life.Err() != nil || errors.Is(err, fault.ErrAuth) || !errors.Is(err, errBindRefused) && hopeless(err) {
			return nil, err
		}
		ln.tell(err)
		await.Sleep(ln.life, pause.Next())
	}
	return ln.bound, nil
}

func (ln *Listener) tell(err error) {
	if ln.OnHealing != nil && ln.life.Err() == nil {
		ln.OnHealing(err)
	}
}

// Addr implements net.Listener. It is the address on the server.
func (ln *Listener) Addr() net.Addr {
	shown := ln.at
	if ip, known := map[string]string{"localhost": "127.0.0.1", "": "0.0.0.0"}[shown.host]; known && shown.network == "tcp" {
		shown.host = ip
	}
	return shown.addr()
}

// Close implements net.Listener. Connections that Accept has returned stay open.
func (ln *Listener) Close() error { return ln.close() }

func (ln *Listener) shutDown() error {
	ln.stop()
	ln.link.Disown(ln)
	ln.binding.Lock()
	defer ln.binding.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), unbindWait)
	defer cancel()
	if c := ln.bound; c != nil {
		ln.bound = nil
		defer ln.link.release(c)
		if c.err() == nil {
			c.unbind(ctx, ln.at)
			ln.madeSocket = false
		}
	}
	ln.link.mu.Lock()
	current := ln.link.main
	ln.link.mu.Unlock()
	if ln.madeSocket {
		current.removeSocket(ctx, ln.at.host) // a lost connection left it there
	}
	for {
		select {
		case conn := <-ln.incoming:
			conn.Abort()
		default:
			return nil
		}
	}
}

func (c *client) admitForwarded(incoming ssh.NewChannel) {
	var (
		tcp    tcpChannel
		socket struct{ Path, Reserved string }
		at     target
		from   net.Addr
	)
	if incoming.ChannelType() == "forwarded-tcpip" && ssh.Unmarshal(incoming.ExtraData(), &tcp) == nil {
		at = target{"tcp", tcp.Host, int(tcp.Port)}
		from = target{"tcp", fault.Escape(fault.Clip(tcp.OriginHost, 255)), int(tcp.OriginPort)}.addr()
	} else if ssh.Unmarshal(incoming.ExtraData(), &socket) == nil {
		at = target{network: "unix", host: socket.Path}
		from = at.unnamed()
	}
	ln := c.listenerAt(at)
	switch {
	case ln == nil:
		_ = incoming.Reject(ssh.Prohibited, "not asked for")
	case len(ln.incoming) == backlog:
		_ = incoming.Reject(ssh.ResourceShortage, fmt.Sprintf("%d connections are waiting", backlog))
	default:
		if conn := c.accept(incoming, at.addr(), from); conn != nil {
			ln.enqueue(conn)
		}
	}
}

func (ln *Listener) enqueue(conn *stream.Conn) {
	select {
	case ln.incoming <- conn:
	default:
		conn.Abort()
	}
	if ln.life.Err() != nil { // Close may have emptied the queue already
		select {
		case late := <-ln.incoming:
			late.Abort()
		default:
		}
	}
}

// accept returns nil if the connection or the Link has ended.
func (c *client) accept(incoming ssh.NewChannel, local, remote net.Addr) *stream.Conn {
	ch, requests, err := incoming.Accept()
	if err != nil {
		return nil
	}
	c.link.mu.Lock()
	c.users++
	c.link.mu.Unlock()
	conn, _ := c.link.adopt(c.newChannel(ch, requests), c, local, remote)
	return conn
}
