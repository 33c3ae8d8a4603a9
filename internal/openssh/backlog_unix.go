//go:build unix

package openssh

import (
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"
)

// In proxy mode a master takes all that it is given, however slow its link. Its buffer grows by copying, and
// at 128 MiB it exits. The server's windows bound one channel, but not many together.
const (
	maxBacklog   = 8 << 20
	confirmAfter = 2 << 20
	backlogPiece = 32 << 10 // by which each writer may overshoot
)

// A backlog counts the bytes that a master may still hold. The server's answer to a request
// shows that all before that request has left the master.
type backlog struct {
	mu                 sync.Mutex // guards the fields below
	written, confirmed int64
	answered           chan struct{} // closed when the request that is on its way has ended; nil if none is
}

// awaitRoom returns when ch may write more, or has ended.
func (b *backlog) awaitRoom(ch ssh.Channel) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.written-b.confirmed >= confirmAfter {
		own, before := b.answered == nil, b.confirmed
		if own {
			b.answered = make(chan struct{})
			go b.confirm(ch, b.written)
		}
		if b.written-b.confirmed < maxBacklog {
			return
		}
		answered := b.answered
		b.mu.Unlock()
		<-answered
		b.mu.Lock()
		if own && b.confirmed == before {
			return
		}
	}
}

func (b *backlog) confirm(ch ssh.Channel, written int64) {
	_, err := ch.SendRequest("keepalive@openssh.com", true, nil)
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil {
		b.confirmed = written
	}
	close(b.answered)
	b.answered = nil
}

// A pacedChannel writes no faster than the master's link takes it.
type pacedChannel struct {
	ssh.Channel
	backlog *backlog
}

func (ch pacedChannel) Write(p []byte) (total int, _ error) {
	for piece := range slices.Chunk(p, backlogPiece) {
		ch.backlog.awaitRoom(ch.Channel)
		n, err := ch.Channel.Write(piece)
		ch.backlog.mu.Lock()
		ch.backlog.written += int64(n)
		ch.backlog.mu.Unlock()
		if total += n; err != nil {
			return total, err
		}
	}
	return total, nil
}
