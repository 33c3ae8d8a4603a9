package sshdial_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/sshtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

// startBastion stands in for a real SSH server, and returns a web service behind it.
func startBastion(cfg *sshtest.Config) (bastion *sshtest.Server, service string, stop func()) {
	bastion = must(sshtest.Start(cfg))
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") }))
	return bastion, web.Listener.Addr().String(), func() {
		_ = bastion.Close()
		web.Close()
	}
}

func fetch(transport *http.Transport, addr string) {
	defer transport.CloseIdleConnections()
	response := must((&http.Client{Transport: transport}).Get("http://" + addr))
	defer response.Body.Close()
	must(io.Copy(os.Stdout, response.Body))
}

func ExampleNew() {
	bastion, service, stop := startBastion(nil)
	defer stop()

	// For a host that ssh already reaches, sshdial.New("ann@bastion.example", nil) is all that it takes.
	d, err := sshdial.New(bastion.URI(), &sshdial.Config{
		Isolated: true,
		Auth:     []sshdial.Auth{sshdial.Key(bastion.ClientKey())},
		HostKeys: []string{ssh.FingerprintSHA256(bastion.HostKey())},
	})
	if err != nil {
		log.Panic(err)
	}
	defer d.Close()
	fetch(&http.Transport{DialContext: d.DialContext}, service)
	// Output: hello
}

func ExampleParseURI() {
	u := must(sshdial.ParseURI("qemu+ssh://ann:secret@kvm.example/system?keyfile=~/.ssh/lab"))
	other := u.WithHost("kvm2.example").WithPort(2200)
	fmt.Println(u)
	fmt.Println(other)
	// Output:
	// qemu+ssh://ann@kvm.example/system?keyfile=~/.ssh/lab
	// qemu+ssh://ann@kvm2.example:2200/system?keyfile=~/.ssh/lab
}

func ExampleDialer_DialContext() {
	bastion, service, stop := startBastion(nil)
	defer stop()
	d := must(sshdial.New(bastion.URI(), bastion.ClientConfig()))
	defer d.Close()

	conn := must(d.DialContext(context.Background(), "tcp", service))
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(10 * time.Millisecond))
	_, err := conn.Read(make([]byte, 1))
	fmt.Println("timed out:", errors.Is(err, os.ErrDeadlineExceeded))

	_ = conn.SetReadDeadline(time.Time{})
	bastion.DropConnections()
	_, err = conn.Read(make([]byte, 1))
	fmt.Println("lost:", errors.Is(err, sshdial.ErrConnectionLost))
	// Output:
	// timed out: true
	// lost: true
}

func ExampleDialer_ForwardLocal() {
	bastion, service, stop := startBastion(nil)
	defer stop()
	d := must(sshdial.New(bastion.URI(), bastion.ClientConfig()))
	defer d.Close()

	tunnel := must(d.ForwardLocal(context.Background(), "", service)) // a free port on loopback
	fetch(&http.Transport{}, tunnel.Addr().String())
	// Output: hello
}

func ExampleDialer_ForwardProxy() {
	bastion, service, stop := startBastion(nil)
	defer stop()
	d := must(sshdial.New(bastion.URI(), bastion.ClientConfig()))
	defer d.Close()

	proxy := must(d.ForwardProxy(context.Background(), ""))
	fetch(&http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "socks5", Host: proxy.Addr().String()})}, service)
	// Output: hello
}

func ExampleDialer_Listen() {
	bastion, _, stop := startBastion(nil)
	defer stop()
	d := must(sshdial.New(bastion.URI(), bastion.ClientConfig()))
	defer d.Close()

	listener := must(d.Listen(context.Background(), "tcp", "")) // a free port on the server's loopback
	client := must(net.Dial("tcp", listener.Addr().String()))   // as a program on the server would
	defer client.Close()
	conn := must(listener.Accept())
	fmt.Fprintln(conn, "hello from this side")
	_ = conn.Close()
	must(io.Copy(os.Stdout, client))
	// Output: hello from this side
}

func ExampleDialer_Run() {
	host, _, stop := startBastion(&sshtest.Config{Exec: func(_ context.Context, c sshdial.Command) int {
		fmt.Fprintln(c.Stderr, "unit web.service not found")
		return 5
	}})
	defer stop()
	d := must(sshdial.New(host.URI(), host.ClientConfig()))
	defer d.Close()

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := d.WaitReady(ctx); err != nil { // the host may still be booting
		log.Panic(err)
	}
	err := d.Run(ctx, sshdial.Command{Line: "systemctl restart web", Stdout: os.Stdout})
	if exit, ok := errors.AsType[*sshdial.ExitError](err); ok {
		fmt.Println(exit)
	}
	// Output: command exited with status 5: unit web.service not found
}

func ExampleDialer_Diagnose() {
	bastion, service, stop := startBastion(&sshtest.Config{DenyForwarding: true})
	defer stop()
	d := must(sshdial.New(bastion.URI(), bastion.ClientConfig()))
	defer d.Close()

	report := d.Diagnose(context.Background(), "tcp", service)
	for _, step := range report.Steps {
		fmt.Println(step.Stage, step.Err == nil)
	}
	fmt.Println("forbidden:", errors.Is(report.Err(), sshdial.ErrForwardingDenied))
	// Output:
	// config true
	// connect true
	// handshake true
	// hostkey true
	// auth true
	// open false
	// forbidden: true
}

func ExamplePrompt() {
	host, _, stop := startBastion(&sshtest.Config{Password: "open sesame"})
	defer stop()

	// sshdial.TerminalPrompt() puts the same questions to a person.
	d := must(sshdial.New(host.URI(), &sshdial.Config{Isolated: true, Prompt: sshdial.Prompt{
		Trust: func(_ context.Context, k sshdial.HostKey) (bool, error) {
			fmt.Println("asked to trust a key of type", k.Key.Type())
			return true, nil
		},
		Secret: func(_ context.Context, q sshdial.Question) (string, error) {
			fmt.Println("asked for a secret that goes to the server:", q.Kind != sshdial.AskPassphrase)
			return "open sesame", nil
		},
	}}))
	defer d.Close()
	fmt.Println(d.Connect(context.Background()))
	// Output:
	// asked to trust a key of type ssh-ed25519
	// asked for a secret that goes to the server: true
	// <nil>
}

func ExampleKnownHosts() {
	host, _, stop := startBastion(&sshtest.Config{Password: "open sesame"})
	defer stop()
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)

	known := sshdial.KnownHosts{Files: []string{filepath.Join(dir, "known_hosts")}, Policy: sshdial.HostKeyAcceptNew}
	config := &ssh.ClientConfig{
		User: "ann", Auth: []ssh.AuthMethod{ssh.Password("open sesame")},
		HostKeyCallback:   known.Callback(context.Background()),
		HostKeyAlgorithms: must(known.Algorithms(host.Addr())),
	}
	_ = must(ssh.Dial("tcp", host.Addr(), config)).Close()
	host.RotateHostKey()
	_, err := ssh.Dial("tcp", host.Addr(), config)
	fmt.Println("changed:", errors.Is(err, sshdial.ErrHostKeyChanged))
	// Output: changed: true
}
