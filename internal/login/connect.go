package login

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/remote"
	"github.com/sshdial/sshdial/internal/route"
	"github.com/sshdial/sshdial/internal/setting"
	"github.com/sshdial/sshdial/internal/shell"
	"github.com/sshdial/sshdial/internal/sshconfig"
	"github.com/sshdial/sshdial/internal/sshconn"
	"github.com/sshdial/sshdial/internal/stream"
)

// connect opens the byte stream to a hop, and says how it did.
func (h *handshake) connect(ctx context.Context) (_ *sshconn.Transport, how string, err error) {
	var conn net.Conn
	switch settings := h.hop.Settings; {
	case h.via != nil:
		how = "through " + h.via.Hop().Name
		to := remote.Addr{Network: "tcp", Host: settings.HostName, Port: settings.Port}
		s, err := h.via.Dial(ctx, to)
		if err != nil {
			return nil, "", h.explainJump(err)
		}
		conn = stream.New(s, to.Unnamed(), to.NetAddr(), nil)
	case h.opts.Dial != nil:
		how = "through the program's own dialer"
		conn, err = h.dialOwn(ctx)
	case settings.ProxyCommand != "":
		t, err := h.startProxy(ctx)
		return t, "through ProxyCommand", err
	default:
		conn, err = h.dialTCP(ctx)
		if err = h.explainConnect(err); err == nil {
			how = "to " + conn.RemoteAddr().String()
		}
	}
	if err != nil {
		return nil, "", err
	}
	return sshconn.NewTransport(conn, nil), how, nil
}

// dialOwn opens the first hop with the program's function.
func (h *handshake) dialOwn(ctx context.Context) (net.Conn, error) {
	conn, err := h.opts.Dial(ctx, "tcp", h.hop.Addr())
	if err == nil && conn == nil {
		return nil, &fault.Error{Stage: fault.Config, Err: fault.Errorf("%s returned neither a connection nor an error", setting.DialContext)}
	}
	if e, ok := errors.AsType[*fault.Error](err); ok && e.Hint != "" {
		h.dialerExplained.Store(true)
	}
	return conn, h.explainJump(err)
}

// dialTCP gives each of ConnectionAttempts the whole of ConnectTimeout, as ssh does.
func (h *handshake) dialTCP(ctx context.Context) (net.Conn, error) {
	var each time.Duration
	if h.hop.Settings.ConnectionAttempts > 1 && !h.hop.FirmTimeout {
		defer h.clock.pause()()
		each = h.hop.Timeout
	}
	for attempt := 1; ; attempt++ {
		conn, err := dialOnce(ctx, h.hop, each)
		if err == nil || attempt >= h.hop.Settings.ConnectionAttempts || !await.Sleep(ctx, time.Second) {
			return conn, err
		}
	}
}

// dialOnce takes a limit of 0 for none.
func dialOnce(ctx context.Context, hop *route.Hop, limit time.Duration) (_ net.Conn, first error) {
	network := "tcp" + map[string]string{"inet": "4", "inet6": "6"}[hop.Settings.AddressFamily]
	dialer := net.Dialer{Timeout: limit}
	if !hop.Settings.TCPKeepAlive {
		dialer.KeepAlive = -1
	}
	sources, err := sourceAddresses(ctx, hop.Settings)
	if err != nil {
		return nil, err
	}
	for _, dialer.LocalAddr = range sources {
		conn, err := dialer.DialContext(ctx, network, hop.Addr())
		if err == nil {
			return conn, nil
		}
		if _, wrongFamily := errors.AsType[*net.AddrError](first); first == nil || wrongFamily {
			first = err
		}
	}
	return nil, first
}

// sourceAddresses returns the local addresses that BindAddress or BindInterface allow, or one nil for any.
func sourceAddresses(ctx context.Context, settings *sshconfig.Settings) (sources []net.Addr, _ error) {
	switch {
	case settings.BindAddress != "":
		ips, err := net.DefaultResolver.LookupIPAddr(ctx, settings.BindAddress)
		if err != nil {
			return nil, fmt.Errorf("BindAddress: %s", err.Error())
		}
		for _, ip := range ips {
			sources = append(sources, &net.TCPAddr{IP: ip.IP, Zone: ip.Zone})
		}
	case settings.BindInterface != "":
		device, err := net.InterfaceByName(settings.BindInterface)
		if err != nil {
			return nil, fmt.Errorf("BindInterface %s: %w", settings.BindInterface, err)
		}
		addrs, _ := device.Addrs()
		for _, addr := range addrs {
			if prefix, ok := addr.(*net.IPNet); ok && !prefix.IP.IsLinkLocalUnicast() {
				sources = append(sources, &net.TCPAddr{IP: prefix.IP})
			}
		}
		if len(sources) == 0 {
			return nil, fmt.Errorf("BindInterface %s has no address", settings.BindInterface)
		}
	default:
		sources = []net.Addr{nil}
	}
	return sources, nil
}

func (h *handshake) startProxy(ctx context.Context) (*sshconn.Transport, error) {
	line := h.hop.Settings.ProxyCommand
	if h.hop.Settings.ProxyUseFdpass {
		conn, err := receiveSocket(ctx, line)
		if err != nil {
			return nil, &fault.Error{Err: proxyFailure("ProxyCommand passed no socket: "+err.Error(), err), Hint: proxyHint}
		}
		return sshconn.NewTransport(conn, nil), nil
	}
	cmd := shell.Exec(context.WithoutCancel(ctx), line)
	cmd.Stderr = proxyLog{h.log}
	process, err := stream.StartProcess(cmd)
	if err != nil {
		return nil, &fault.Error{Err: fmt.Errorf("ProxyCommand did not start: %w", err), Hint: "check $SHELL"}
	}
	addr := stream.Addr("proxy", h.hop.Addr())
	return sshconn.NewTransport(stream.New(process, addr, addr, nil), process), nil
}

// proxyLog passes on what a ProxyCommand says, which may be a link to sign in with.
type proxyLog struct{ log *slog.Logger }

func (p proxyLog) Write(said []byte) (int, error) {
	for line := range strings.Lines(string(said)) {
		p.log.Info("ProxyCommand says", "text", fault.OneLine([]byte(line)))
	}
	return len(said), nil
}
