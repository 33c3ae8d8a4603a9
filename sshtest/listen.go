package sshtest

import (
	"errors"
	"net"
	"time"

	"golang.org/x/crypto/ssh"
)

// A binding is an address as the client named it, and the payload of tcpip-forward and its cancellation.
type binding struct {
	Host string
	Port uint32
}

// answerGlobal serves remote forwards. Its refusal of all else is also sshd's answer to a keepalive.
func (c *connection) answerGlobal(client ssh.Conn, requests <-chan *ssh.Request) {
	listeners := map[binding]net.Listener{}
	for request := range requests {
		var at binding
		valid := !c.cfg.DenyForwarding && ssh.Unmarshal(request.Payload, &at) == nil
		switch {
		case valid && request.Type == "tcpip-forward":
			c.listen(client, request, at, listeners)
		case valid && request.Type == "cancel-tcpip-forward" && listeners[at] != nil:
			_ = listeners[at].Close()
			delete(listeners, at)
			_ = request.Reply(true, nil)
		default:
			_ = request.Reply(false, nil)
		}
	}
	for _, listener := range listeners {
		_ = listener.Close()
	}
}

// listen binds to loopback whatever was asked for, as sshd does without GatewayPorts.
func (c *connection) listen(client ssh.Conn, request *ssh.Request, at binding, listeners map[binding]net.Listener) {
	host := "127.0.0.1"
	if isLoopbackIP(at.Host) {
		host = at.Host
	}
	listener, err := net.Listen("tcp", joinHostPort(host, at.Port))
	if err != nil {
		_ = request.Reply(false, nil)
		return
	}
	var reply []byte
	if at.Port == 0 {
		at.Port = uint32(listener.Addr().(*net.TCPAddr).Port)
		reply = ssh.Marshal(struct{ Port uint32 }{at.Port})
	}
	listeners[at] = listener
	_ = request.Reply(true, reply)
	c.work.Go(func() {
		acceptAll(listener, func(visitor net.Conn) {
			c.work.Go(func() { c.forward(client, at, visitor) })
		})
	})
}

func (c *connection) forward(client ssh.Conn, at binding, visitor net.Conn) {
	from := visitor.RemoteAddr().(*net.TCPAddr)
	channel, requests, err := client.OpenChannel("forwarded-tcpip", ssh.Marshal(tcpChannel{at.Host, at.Port, from.IP.String(), uint32(from.Port)}))
	if err != nil {
		_ = visitor.Close()
		return
	}
	c.relay(channel, requests, visitor)
}

// acceptAll returns once listener is closed. It outlasts other errors, such as running out of descriptors.
func acceptAll(listener net.Listener, admit func(net.Conn)) {
	for {
		switch socket, err := listener.Accept(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(10 * time.Millisecond)
		default:
			admit(socket)
		}
	}
}
