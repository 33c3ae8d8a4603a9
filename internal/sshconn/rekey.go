package sshconn

import (
	"crypto/rand"
	"math"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/sshconfig"
)

// A key exchange that this side starts can deadlock x/crypto. Until the server's reply is read, writes are
// queued, and past 64 they block. x/crypto answers a channel's close from the goroutine that takes packets
// off its reader, so once that answer blocks, the reply is never read.
//
// So exchanges are left to the server unless RekeyLimit asks for them. Where it does, a rekeyGate holds our own
// writes back during one, and a connection takes no more channels than the queue has room to close.
const (
	// rekeyChannels leaves a third of the queue for writes that had passed the gate.
	rekeyChannels = 40

	// rekeyNear is how far ahead of the first exchange the channels are limited. A connection under
	// a large RekeyLimit seldom gets that far, and should not pay with further logins.
	rekeyNear = 256 << 20

	// cookieSize is that of the random bytes in the message that starts an exchange.
	cookieSize = 16
)

// SSHConfig returns x/crypto's settings for a handshake on t. It must be called once, before that.
func (t *Transport) SSHConfig(s *sshconfig.Settings) ssh.Config {
	cfg := ssh.Config{KeyExchanges: s.KexAlgorithms, Ciphers: s.Ciphers, MACs: s.MACs, RekeyThreshold: math.MaxInt64}
	if s.RekeyBytes > 0 {
		t.rekey = new(rekeyGate)
		cfg.RekeyThreshold, cfg.Rand = s.RekeyBytes, t.rekey
	}
	return cfg
}

// A rekeyGate is shut from the moment that x/crypto starts a key exchange until it has read the server's reply.
//
// x/crypto tells neither, so the gate stands in as its source of random bytes. Each packet draws its padding and is
// then written. Only the first message of an exchange draws a cookie before that, and no packet follows it until
// the reply has been read. A nil gate is always open.
type rekeyGate struct {
	mu        sync.Mutex    // guards the fields below
	afterDraw int           // the size of the latest draw, if nothing has been written since
	opened    chan struct{} // nil while the gate is open
}

// Read implements io.Reader for ssh.Config.Rand.
func (g *rekeyGate) Read(p []byte) (int, error) {
	g.mu.Lock()
	switch {
	case g.opened != nil:
		close(g.opened)
		g.opened = nil
	case g.afterDraw == cookieSize:
		g.opened = make(chan struct{})
	}
	g.afterDraw = len(p)
	g.mu.Unlock()
	return rand.Read(p)
}

func (g *rekeyGate) noteWrite() {
	if g == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.afterDraw = 0
}

// wait returns when the gate is open, or dead is closed.
func (g *rekeyGate) wait(dead <-chan struct{}) {
	g.mu.Lock()
	opened := g.opened
	g.mu.Unlock()
	if opened == nil {
		return
	}
	select {
	case <-opened:
	case <-dead:
	}
}

// awaitKeys must come before each call to x/crypto that may send a packet. Reading a channel is one.
func (c *Conn) awaitKeys() {
	if gate := c.transport.rekey; gate != nil {
		gate.wait(c.Done())
	}
}

// channelLimit is how many channels the connection can take now.
func (c *Conn) channelLimit() int64 {
	limit := c.cfg.Hop.Settings.RekeyBytes
	moved := uint64(max(c.transport.received.Load(), c.transport.written.Load()))
	if limit > 0 && moved+rekeyNear >= limit {
		return rekeyChannels
	}
	return math.MaxInt64
}
