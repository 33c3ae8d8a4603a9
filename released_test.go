package sshdial_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/crypto/ssh"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/sshtest"
)

// The tests here hold on to what programs written against a release can rely on, and apidiff does not see.

// These conversions need the same fields, with none hidden, as a literal without keys does.
var (
	_ = sshdial.Error(struct {
		Stage      sshdial.Stage
		Host, Hint string
		Err        error
	}{})
	_ = sshdial.HostKey(struct {
		Host string
		Key  ssh.PublicKey
	}{})
	_ = sshdial.Question(struct {
		Kind                   sshdial.QuestionKind
		User, Host, File, Text string
		Echo                   bool
	}{})
)

func TestBatchModeSilencesTheTerminalForAQuestionThatTheProgramRewords(t *testing.T) {
	t.Parallel()
	server, terminal := sshtest.NewServer(t, &sshtest.Config{Password: "secret"}), sshdial.TerminalPrompt()
	cfg := &sshdial.Config{Isolated: true, Options: []string{"BatchMode=yes"}, Prompt: sshdial.Prompt{
		Trust: func(ctx context.Context, k sshdial.HostKey) (bool, error) {
			return terminal.Trust(ctx, sshdial.HostKey{Host: "the database", Key: k.Key})
		},
		Secret: func(ctx context.Context, q sshdial.Question) (string, error) {
			return terminal.Secret(ctx, sshdial.Question{Kind: q.Kind, Text: "The database's password: "})
		},
	}}
	assert.ErrorContains(t, connect(t, server.URI(), cfg), "BatchMode is on")

	cfg.HostKeys = server.ClientConfig().HostKeys
	err := connect(t, server.URI(), cfg)
	assert.ErrorIs(t, err, sshdial.ErrAuth)
	assert.ErrorContains(t, err, "BatchMode is on")
}
