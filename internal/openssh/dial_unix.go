//go:build unix

package openssh

import (
	"context"
	"errors"
	"fmt"

	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/remote"
)

// How a master reaches a Unix socket. It does not tell its version, so the first dial that works decides.
const (
	socketWayUnknown = iota
	socketByStdio    // since OpenSSH 9.4
	socketByForward
)

// Dial is ssh -W. Like that, the master stops taking input once the target has ended its output.
func (m *master) Dial(ctx context.Context, to remote.Addr) (remote.Stream, error) {
	if _, err := remote.ParseAddr(to.Network, to.String()); err != nil {
		return nil, fault.At(fault.Config, m.hop.Name, err)
	}
	if to.Network == "unix" {
		s, err := m.dialUnix(ctx, to.Host)
		if errors.Is(err, errRefused) {
			err = remote.SocketError(m.hop, to, "open failed", err)
		}
		return s, err
	}
	s, err := m.dialStdio(ctx, to.Host, uint32(to.Port))
	if errors.Is(err, errRefused) {
		err = &fault.Error{
			Stage: fault.Open,
			Err:   fault.WithMessage(fmt.Sprintf("the server could not or would not connect to %s", to), remote.ErrDialRefused),
			Hint:  "a ControlMaster does not pass on the reason: check the address as the server sees it, and that the server allows forwarding",
		}
	}
	return s, err
}

func (m *master) dialUnix(ctx context.Context, path string) (remote.Stream, error) {
	way := m.socketWay.Load()
	if way != socketByForward {
		s, err := m.dialStdio(ctx, path, socketPort)
		if err == nil {
			m.socketWay.Store(socketByStdio)
		}
		if way == socketByStdio || !errors.Is(err, errRefused) {
			return s, err
		}
	}
	s, err := m.dialForward(ctx, path)
	if err == nil {
		m.socketWay.CompareAndSwap(socketWayUnknown, socketByForward)
	}
	return s, err
}

func (m *master) dialStdio(ctx context.Context, host string, port uint32) (remote.Stream, error) {
	s, err := m.reserveStream(dialStreams)
	if err != nil {
		return nil, err
	}
	s.endsBothWays = true
	if err := s.open(ctx, stdioForward(host, port)); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func stdioForward(host string, port uint32) message {
	return newRequest(msgStdioForward).text("").text(host).number(port)
}
