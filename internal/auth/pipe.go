package auth

import (
	"io"
	"net"
	"sync"
)

// An agentPipe gives CloseWrite to a connection to an agent that cannot be half closed, as a named pipe cannot.
// Without it the agent would never learn that a forwarded client has left. An agent answers each request
// once, so the pipe is closed whole when the last answer has been read.
type agentPipe struct {
	net.Conn

	mu                sync.Mutex // guards the fields below
	requests, answers messageCounter
	writeClosed       bool
}

func (p *agentPipe) Write(b []byte) (int, error) {
	p.update(func() { p.requests.add(b) })
	return p.Conn.Write(b)
}

func (p *agentPipe) Read(b []byte) (int, error) {
	n, err := p.Conn.Read(b)
	if finished := p.update(func() { p.answers.add(b[:n]) }); finished && err != nil {
		err = io.EOF
	}
	return n, err
}

func (p *agentPipe) CloseWrite() error {
	p.update(func() { p.writeClosed = true })
	return nil
}

// update makes a change, and closes the pipe if nothing more can come.
func (p *agentPipe) update(change func()) (finished bool) {
	p.mu.Lock()
	change()
	finished = p.writeClosed && p.answers.whole >= p.requests.whole
	p.mu.Unlock()
	if finished {
		_ = p.Close()
	}
	return finished
}

// A messageCounter counts the whole messages in a stream, where four bytes give the length of each.
type messageCounter struct {
	whole       int
	lengthBytes int    // how many of the four have come
	left        uint32 // the length so far, and then what is still to come
}

func (c *messageCounter) add(stream []byte) {
	for _, b := range stream {
		if c.lengthBytes < 4 {
			c.left = c.left<<8 | uint32(b)
			c.lengthBytes++
		} else {
			c.left--
		}
		if c.lengthBytes == 4 && c.left == 0 {
			*c = messageCounter{whole: c.whole + 1}
		}
	}
}
