package sshtest

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial"
)

// leadThroughJumps has cfg reach s by way of its jump hosts. Pins apply to a destination alone, and a
// known_hosts file would need a folder, so it is the prompt that vouches for their keys.
func (s *Server) leadThroughJumps(cfg *sshdial.Config) {
	var hops []string
	var keys []ssh.PublicKey
	for jump := s.cfg.Jump; jump != nil; jump = jump.cfg.Jump {
		hops, keys = append(hops, jump.URI()), append(keys, jump.HostKey())
	}
	slices.Reverse(hops)
	cfg.Options = []string{"ProxyJump=" + strings.Join(hops, ",")}
	cfg.Prompt.Trust = func(_ context.Context, shown sshdial.HostKey) (bool, error) {
		return slices.ContainsFunc(keys, func(key ssh.PublicKey) bool { return bytes.Equal(key.Marshal(), shown.Key.Marshal()) }), nil
	}
}
