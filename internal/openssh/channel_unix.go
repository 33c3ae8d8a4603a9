//go:build unix

package openssh

import (
	"io"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
)

// A socketChannel is a channel that the server has opened, and the master copies to and from a socket.
// It ends as one of x/crypto's does: when the connection breaks, only once x/crypto has stopped.
type socketChannel struct {
	proxy   *Proxy
	socket  *net.UnixConn
	kind    string
	payload []byte

	freed     <-chan struct{} // see arrival
	closed    chan struct{}
	closeOnce sync.Once
	ended     chan struct{}
	whole     atomic.Bool  // the channel ended while the master was alive
	users     atomic.Int32 // the reader and watch; the last to finish closes the socket
	readEnded sync.Once
}

func (ch *socketChannel) ChannelType() string { return ch.kind }

func (ch *socketChannel) ExtraData() []byte { return ch.payload }

// Reject hangs up, since the master has accepted the channel already.
func (ch *socketChannel) Reject(ssh.RejectionReason, string) error { return ch.socket.Close() }

func (ch *socketChannel) Accept() (ssh.Channel, <-chan *ssh.Request, error) {
	ch.closed, ch.ended = make(chan struct{}), make(chan struct{})
	ch.users.Store(2)
	requests := make(chan *ssh.Request)
	go func() {
		ch.watch()
		close(requests)
		close(ch.ended)
		ch.leave()
	}()
	return ch, requests, nil
}

// watch returns when the channel has ended.
func (ch *socketChannel) watch() {
	freed := ch.freed
	if freed == nil {
		freed = ch.closed
	}
	select {
	case <-freed:
		ch.whole.Store(ch.awaitLoss())
	case <-ch.proxy.stopped:
		_ = ch.socket.CloseRead() // wakes a reader even if the master is stuck
	}
}

// awaitLoss reports true if the master is alive. Otherwise it returns once x/crypto has stopped.
func (ch *socketChannel) awaitLoss() (alive bool) {
	m := ch.proxy.master
	if ch.whole.Load() || m.checkAlive(m.life) == nil {
		return true
	}
	<-ch.proxy.stopped
	return false
}

func (ch *socketChannel) leave() {
	if ch.users.Add(-1) == 0 {
		_ = ch.socket.Close()
	}
}

func (ch *socketChannel) Read(p []byte) (int, error) {
	n, err := ch.socket.Read(p)
	if err == nil {
		return n, nil
	}
	if !ch.awaitLoss() {
		<-ch.ended
	}
	ch.readEnded.Do(ch.leave)
	return 0, io.EOF
}

func (ch *socketChannel) Write(p []byte) (int, error) { return ch.socket.Write(p) }

func (ch *socketChannel) CloseWrite() error { return ch.socket.CloseWrite() }

// Close leaves the master to read what was written, and to end the channel once the client has hung up too.
func (ch *socketChannel) Close() error {
	ch.closeOnce.Do(func() { close(ch.closed) })
	return ch.socket.Close()
}

func (*socketChannel) SendRequest(string, bool, []byte) (bool, error) { return false, nil }

// Stderr is empty, and ends with the channel.
func (ch *socketChannel) Stderr() io.ReadWriter { return noStderr{ch.ended} }

type noStderr struct{ ended <-chan struct{} }

func (n noStderr) Read([]byte) (int, error) {
	<-n.ended
	return 0, io.EOF
}

func (noStderr) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }
