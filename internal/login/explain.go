package login

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/auth"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/sshconn"
)

const proxyHint = "run the ProxyCommand by hand to see what it needs"

// ErrTurnedAway is sshd's answer under MaxStartups and PerSourcePenalties.
var ErrTurnedAway = errors.New("the server turned the connection away")

func (h *handshake) explainConnect(err error) error {
	if err == nil {
		return nil
	}
	cause := err
	if op, ok := errors.AsType[*net.OpError](err); ok {
		cause = op.Err
	}
	text := fmt.Sprintf("cannot connect to %s%s: %v", h.hop.Addr(), h.hop.Origins(), cause)
	return &fault.Error{Err: fault.Worded(text, err), Hint: connectHint(err)}
}

func connectHint(err error) string {
	// Windows has its own number for a refusal.
	const wsaRefused = syscall.Errno(10061)
	dns, isDNS := errors.AsType[*net.DNSError](err)
	switch {
	case isDNS && dns.IsNotFound:
		return "the name is unknown: check its spelling and its HostName in ssh_config, or use ProxyJump if only another host knows it"
	case isDNS:
		return "the name could not be looked up: check its spelling, and this machine's DNS"
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, wsaRefused):
		return "nothing listens there: check the port, and that sshd is running (WaitReady waits for a host that is booting)"
	}
	return "check the address, the route to it, and any firewall or security group on the way"
}

// explainJump blames the hop that could not be reached, unless the one before it is at fault.
func (h *handshake) explainJump(err error) error {
	earlier, ok := err.(*fault.Error) //nolint:errorlint // a wrapped one has words around it that must stay
	switch {
	case !ok:
		return h.explainConnect(err)
	case earlier.Stage != fault.Open || errors.Is(err, fault.ErrConnectionLost) || errors.Is(err, fault.ErrHostKeyChanged):
		return err
	case errors.Is(err, fault.ErrForwardingDenied):
		hint := fault.HintOf(earlier)
		hint.Cause = "a jump host must allow forwarding"
		return fault.WithHint(earlier, hint)
	}
	return fault.Hinted(fmt.Errorf("through %s%s, %w", earlier.Host, h.hop.Origins(), earlier.Err), fault.HintOf(earlier))
}

// explainInterruption says how far the hop had come when its time ran out or its callers left.
func (h *handshake) explainInterruption(ctx context.Context) error {
	e := h.progress.Interrupted(ctx)
	switch e.Stage {
	case fault.Connect:
		e.Hint = connectHint(nil)
	case fault.Handshake:
		before, version, _ := h.transport.Greeting()
		switch {
		case len(version) > 0:
			e.Hint = "the server greeted and then fell silent: it may be overloaded, or large packets may be lost on the way (MTU)"
		case len(before) > 0:
			e.Err, e.Hint = fmt.Errorf("%w: %w", e.Err, h.notSSH(before)), "check the port"
		case h.transport.HasProxy():
			e.Hint = proxyHint
		default:
			e.Hint = h.hop.Addr() + h.hop.Origins() + " accepted the connection but sent nothing: check that it is an SSH server's port, and not overloaded"
		}
		e.Err = fmt.Errorf("%w%s", e.Err, h.transport.ProxyWords())
	case fault.Auth:
		e.Hint = "the server, the agent or a prompt did not answer in time: a Logger at debug level shows which"
	}
	if !errors.Is(e, context.DeadlineExceeded) {
		e.Hint = ""
	}
	return e
}

func (h *handshake) notSSH(sent []byte) error {
	first, _, _ := bytes.Cut(bytes.TrimSpace(sent), []byte("\n"))
	return fmt.Errorf("%s%s is not an SSH server: it sent %q", h.hop.Addr(), h.hop.Origins(), fault.Clip(string(bytes.TrimSpace(first)), 100))
}

// explainHandshake turns x/crypto's "handshake failed" into its cause.
func (h *handshake) explainHandshake(err error, login *auth.Login) error {
	t := h.transport
	if placed, ok := errors.AsType[*fault.Error](err); ok {
		return placed
	}
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return explainAlgorithms(mismatch)
	}
	farewell, disconnected := sshconn.DisconnectMessage(err)
	broken := disconnected || !errors.Is(t.Err(), net.ErrClosed)
	switch {
	case h.hungUp, broken && h.askedTrust.Load() && !login.Began():
		return &fault.Error{Err: errAnswerCameLate, Hint: "answer within the server's LoginGraceTime"}
	case h.remark != "" && broken && !disconnected:
		// Not ErrAuth, on which a remote forward gives up: this is also how a host says that it is booting.
		return &fault.Error{
			Err:  fmt.Errorf("the server said %q and hung up while %s", h.remark, h.progress.current().doing),
			Hint: "the account may be locked or expired, or the host may allow no logins for now",
		}
	case h.remark != "" && errors.Is(err, auth.ErrExhausted):
		refusal := login.Refusal("")
		refusal.Err = fmt.Errorf("%w, and the server said %q", refusal.Err, h.remark)
		return refusal
	case errors.Is(err, auth.ErrExhausted):
		return login.Refusal("")
	case login.Began() && disconnected && (login.ExplainsHangUp() || blamesLogin(farewell)):
		return login.Refusal("hung up saying " + farewell)
	case login.Began() && broken && login.ExplainsHangUp():
		return login.Refusal("hung up")
	}

	before, version, _ := t.Greeting()
	said := strings.TrimSpace(string(before))
	switch {
	case len(version) == 0 && (strings.HasPrefix(said, "Exceeded MaxStartups") || strings.HasPrefix(said, "Not allowed at this time")):
		return &fault.Error{
			Stage: fault.Connect, Err: fmt.Errorf("%w, saying %q", ErrTurnedAway, fault.Clip(said, 100)),
			Hint: "too many logins are in progress (MaxStartups), or failed ones have earned this address a penalty (PerSourcePenalties): wait, and share one Dialer",
		}
	case t.HasProxy() && broken && !disconnected:
		return &fault.Error{Stage: fault.Connect, Err: proxyFailure(t.Explain(err).Error(), t.Err()), Hint: proxyHint}
	case len(version) == 0 && len(before) > 0:
		return &fault.Error{Err: h.notSSH(before), Hint: "check the port"}
	case len(version) == 0:
		return &fault.Error{
			Err:  fmt.Errorf("%w before any greeting from %s%s", t.Explain(err), h.hop.Addr(), h.hop.Origins()),
			Hint: "sshd may be starting or overloaded, a proxy may have nothing behind it, or this address may be blocked",
		}
	}
	return &fault.Error{
		Err:  fmt.Errorf("%w while %s", t.Explain(err), h.progress.current().doing),
		Hint: "try again, and if it keeps happening see the server's log",
	}
}

// proxyFailure words the end of a ProxyCommand. It does not match cause, since an *ExitError stands for a remote command.
func proxyFailure(text string, cause error) error {
	// These are a shell's statuses for a program that is missing or cannot be run.
	if exit, ok := errors.AsType[*fault.ExitError](cause); ok && (exit.Status == 126 || exit.Status == 127) {
		return fault.Permanent(fault.Worded(text))
	}
	return fault.Worded(text)
}

// blamesLogin knows "Too many authentication failures" and its kin.
func blamesLogin(farewell string) bool { return strings.Contains(strings.ToLower(farewell), "auth") }

func explainAlgorithms(e *ssh.AlgorithmNegotiationError) error {
	safe, weak := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	var option string
	var implemented []string
	switch {
	case strings.Contains(e.What, "key exchange"):
		option, implemented = "KexAlgorithms", slices.Concat(safe.KeyExchanges, weak.KeyExchanges)
	case strings.Contains(e.What, "host key"):
		option, implemented = "HostKeyAlgorithms", slices.Concat(safe.HostKeys, weak.HostKeys)
	case strings.Contains(e.What, "cipher"):
		option, implemented = "Ciphers", slices.Concat(safe.Ciphers, weak.Ciphers)
	case strings.Contains(e.What, "MAC"):
		option, implemented = "MACs", slices.Concat(safe.MACs, weak.MACs)
	}
	hint := "sshdial implements none of the server's: allow one of ours there, or go through an ssh ControlMaster"
	if i := slices.IndexFunc(e.RequestedAlgorithms, func(name string) bool { return slices.Contains(implemented, name) }); i >= 0 {
		hint = fmt.Sprintf("to allow one, set %s=+%s in Config.Options or ssh_config", option, e.RequestedAlgorithms[i])
	}
	list := func(names []string) string {
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return strings.HasPrefix(name, "ext-info-") || strings.HasPrefix(name, "kex-strict-")
		})
		return fault.Clip(strings.Join(names, ","), 1000)
	}
	text := fmt.Sprintf("no %s algorithm in common: the server offers %s and we offer %s",
		strings.NewReplacer("client to server ", "", "server to client ", "").Replace(e.What), list(e.RequestedAlgorithms), list(e.SupportedAlgorithms))
	return &fault.Error{Stage: fault.Handshake, Err: fault.Worded(text, e), Hint: hint}
}
