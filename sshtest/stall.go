package sshtest

import (
	"net"
	"sync"
)

// A gate holds up the traffic of the sockets that it guards. The zero value is open.
type gate struct {
	mu     sync.Mutex
	stalls int
	opened chan struct{} // nil while open
}

func (g *gate) shut() (open func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stalls++; g.stalls == 1 {
		g.opened = make(chan struct{})
	}
	return sync.OnceFunc(func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.stalls--; g.stalls == 0 {
			close(g.opened)
			g.opened = nil
		}
	})
}

// pass waits for the gate to be open, and reports false if closed comes first.
func (g *gate) pass(closed <-chan struct{}) bool {
	g.mu.Lock()
	opened := g.opened
	g.mu.Unlock()
	if opened == nil {
		return true
	}
	select {
	case <-opened:
		return true
	case <-closed:
		return false
	}
}

func (g *gate) guard(socket net.Conn) net.Conn {
	return &guardedSocket{Conn: socket, gate: g, closed: make(chan struct{})}
}

type guardedSocket struct {
	net.Conn
	gate    *gate
	closed  chan struct{}
	closing sync.Once
}

// Read waits after reading, since one is nearly always in progress when a stall begins.
func (s *guardedSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if !s.gate.pass(s.closed) {
		return 0, net.ErrClosed
	}
	return n, err
}

func (s *guardedSocket) Write(p []byte) (int, error) {
	if !s.gate.pass(s.closed) {
		return 0, net.ErrClosed
	}
	return s.Conn.Write(p)
}

func (s *guardedSocket) Close() error {
	defer s.closing.Do(func() { close(s.closed) })
	return s.Conn.Close()
}
