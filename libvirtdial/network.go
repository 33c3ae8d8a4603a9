package libvirtdial

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
)

const (
	tcpPort = 16509
	tlsPort = 16514
)

// networkWays returns the one way of the transports tcp and tls.
func networkWays(u libvirtURI, cfg *sshdial.Config) ([]way, error) {
	dial := cfg.DialContext
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	port := tcpPort
	if u.transport == "tls" {
		port = tlsPort
	}
	addr := net.JoinHostPort(u.Host(), strconv.Itoa(cmp.Or(u.Port(), port)))
	connect := func(ctx context.Context, a attempt) (net.Conn, error) {
		conn, err := await.Call(ctx, await.Grace, func() (net.Conn, error) { return dial(ctx, "tcp", addr) }, func(late net.Conn) { _ = late.Close() })
		if err != nil {
			return nil, connectFailure(ctx, err)
		}
		a.passed(fault.Connect, addr)
		return a.life.own(conn), nil
	}
	w := way{means: u.transport, target: addr, open: connect, hint: fmt.Sprintf(
		"check that libvirt listens there (libvirtd-%s.socket or virtproxyd-%[1]s.socket), or write %s+ssh:// to go through SSH", u.transport, u.driver)}
	if u.transport == "tcp" {
		return []way{w}, nil
	}
	files, err := newPKI(u, cfg)
	w.open = func(ctx context.Context, a attempt) (net.Conn, error) {
		// Read at each dial, since certificates are renewed.
		config, err := files.config()
		if err != nil {
			return nil, &fault.Error{Stage: fault.Config, Err: err, Hint: fmt.Sprintf(
				"give pkipath= a folder with cacert.pem, clientcert.pem and clientkey.pem, or write %s+ssh:// to go through SSH", u.driver)}
		}
		conn, err := connect(ctx, a)
		if err != nil {
			return nil, err
		}
		return startTLS(ctx, a, conn, config)
	}
	return []way{w}, err
}

func startTLS(ctx context.Context, a attempt, conn net.Conn, config *tls.Config) (net.Conn, error) {
	secure := tls.Client(conn, config)
	err := converse(ctx, conn, "shaking hands", func(net.Conn) error {
		if err := secure.Handshake(); err != nil {
			return err
		}
		// The daemon sends one byte once it has checked the client's certificate and address.
		var verdict [1]byte
		if _, err := io.ReadFull(secure, verdict[:]); err != nil || verdict[0] != 1 {
			return &fault.Error{
				Stage: fault.Auth, Err: fault.Worded("the daemon did not accept this client", fault.ErrAuth),
				Hint: "check that clientcert.pem is there, in date and from the daemon's authority, and tls_allowed_dn_list on the server",
			}
		}
		return nil
	})
	if distrust, ok := errors.AsType[*fault.Error](err); ok {
		return nil, distrust
	} else if err != nil {
		return nil, fault.At(fault.Handshake, "", endedEarly(err))
	}
	a.passed(fault.Handshake, tls.VersionName(secure.ConnectionState().Version))
	return secure, nil
}
