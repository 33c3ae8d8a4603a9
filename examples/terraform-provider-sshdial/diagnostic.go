package main

import (
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/sshdial/sshdial"
)

// diagnostic reports a failed login, at the argument that is to blame if there is one.
func (h hop) diagnostic(err error) diag.Diagnostic {
	summary, blamed := "Cannot reach the SSH server", h.prefix+"host"
	if given(h.uri) {
		blamed = "uri"
	}
	var stage sshdial.Stage
	if e, ok := errors.AsType[*sshdial.Error](err); ok {
		stage = e.Stage
	}
	detail := describe(err, h.prefix)
	switch stage {
	case sshdial.StageConfig:
		summary = "Invalid SSH configuration"
	case sshdial.StageOpen:
		return diag.NewErrorDiagnostic("The bastion does not forward", detail)
	case sshdial.StageHostKey:
		summary = "The SSH host key is not trusted"
		if given(h.hostKey) {
			blamed = h.prefix + "host_key"
		}
	case sshdial.StageAuth:
		summary = "The SSH login was refused"
		switch {
		case given(h.privateKey) == given(h.password):
			return diag.NewErrorDiagnostic(summary, detail)
		case given(h.privateKey):
			blamed = h.prefix + "private_key"
		default:
			blamed = h.prefix + "password"
		}
	}
	return diag.NewAttributeErrorDiagnostic(path.Root(blamed), summary, detail)
}

// describe words an error for someone who writes HCL: where a hint names the library's Go API,
// it names this provider's arguments, or drops the advice that has no counterpart.
func describe(err error, prefix string) string {
	e, ok := errors.AsType[*sshdial.Error](err)
	if !ok {
		return err.Error()
	}
	hint := strings.NewReplacer(
		"Config.HostKeys", prefix+"host_key",
		"Config.Auth, keyfile= or IdentityFile", prefix+"private_key",
		"Config.Auth", prefix+"private_key",
		"sshdial.Password or Prompt.Secret", prefix+"password",
		"WaitReady", "timeout",
		"a Logger at debug level", "TF_LOG_PROVIDER=debug",
		"give the passphrase with Auth.WithPassphrase or Prompt.Secret, or ", "",
		", or trust new hosts with HostKeyAcceptNew (StrictHostKeyChecking accept-new)", "",
		", or set Config.CommandFallback to go through socat or nc", "",
	).Replace(e.Hint)
	cause := *e
	cause.Hint = ""
	return withHint(cause.Error(), hint)
}

func withHint(cause, hint string) string {
	if hint == "" {
		return cause
	}
	return cause + "\n\nHint: " + hint
}
