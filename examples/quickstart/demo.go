package main

import (
	"context"
	"fmt"
	"io"
	"net"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/sshtest"
)

// service is a name that only the embedded server knows.
const service = "greeter.internal:7000"

func demo(ctx context.Context, out io.Writer) error {
	srv, err := sshtest.Start(&sshtest.Config{Dial: greeter})
	if err != nil {
		return err
	}
	defer srv.Close()
	fmt.Fprintln(out, "Started an SSH server at", srv.Addr())

	d, err := sshdial.New(srv.URI(), srv.ClientConfig())
	if err != nil {
		return err
	}
	defer d.Close()

	dial := func() (net.Conn, error) {
		conn, err := d.DialContext(ctx, "tcp", service)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(out, "Dialled (logins so far: %d): ", srv.Handshakes())
		return conn, printGreeting(conn, out)
	}
	var conn net.Conn // closed with the Dialer
	for range 2 {
		if conn, err = dial(); err != nil {
			return err
		}
	}

	fmt.Fprintln(out, "Cutting the SSH connection")
	srv.DropConnections()
	_, err = conn.Read(make([]byte, 1))
	fmt.Fprintln(out, "An open conn reads:", err)

	_, err = dial()
	return err
}

// greeter is the network behind the embedded server: whatever is dialled says hello, and then listens.
func greeter(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		fmt.Fprintln(far, "hello from behind SSH")
		_, _ = io.Copy(io.Discard, far)
	}()
	return near, nil
}
