package link

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/hostkey"
	"github.com/sshdial/sshdial/internal/route"
	"github.com/sshdial/sshdial/internal/tty"
)

// maxRepeats bounds the handshakes that one login may start afresh at one hop.
const maxRepeats = 5

// walk logs in to each hop through the one before, starting at the last that has a live ControlMaster.
func (l *Link) walk(ctx context.Context, hops []*route.Hop, p *progress, direct bool) (c *client, err error) {
	for i, hop := range slices.Backward(hops) {
		if hop.ControlPath == "" || direct && i == len(hops)-1 {
			continue
		}
		p.begin(fault.Connect, hop.Name, "joining the ControlMaster")
		if c = l.joinMaster(ctx, hop); c != nil {
			p.done("joined the ControlMaster at " + hop.ControlPath + ", which has checked the host and logged in")
			hops = hops[i+1:]
			break
		}
	}
	for _, hop := range hops {
		via := c
		if c, err = l.logIn(ctx, hop, via, p); err != nil {
			if via != nil {
				via.closeAndWait()
			}
			return nil, err
		}
	}
	return c, nil
}

func (l *Link) logIn(ctx context.Context, hop *route.Hop, via *client, p *progress) (*client, error) {
	if hop.Silence != "" {
		ctx = tty.Silence(ctx, hop.Silence)
	}
	var (
		offered     []string
		pinMismatch error
	)
	for repeats := 0; ; repeats++ {
		h := &handshake{link: l, hop: hop, via: via, progress: p, log: hop.Auth.Log, offered: offered}
		c, err := h.run(ctx)
		if _, noOtherKey := errors.AsType[*ssh.AlgorithmNegotiationError](err); noOtherKey && pinMismatch != nil {
			return nil, pinMismatch
		}
		if err == nil || ctx.Err() != nil || repeats == maxRepeats {
			return c, err
		}
		if errors.Is(err, errAnswerCameLate) {
			h.log.Debug("the server hung up during the prompt: logging in again with the answer")
			continue
		}
		if !errors.Is(err, fault.ErrHostKeyChanged) {
			return nil, err
		}
		// A fingerprint does not tell its key's type, so the server's other keys get their turn.
		pinMismatch = cmp.Or(pinMismatch, err)
		if offered = hostkey.OtherAlgorithms(err, h.offered); len(offered) == 0 {
			return nil, pinMismatch
		}
	}
}

var errAnswerCameLate = errors.New("the server hung up during the prompt")
