package main

import (
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/connection"
)

// diagnostics reports each problem in err at the argument that is to blame, if there is one.
func diagnostics(err error) (diags diag.Diagnostics) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, problem := range joined.Unwrap() {
			diags.Append(diagnostics(problem)...)
		}
	} else if e, ok := errors.AsType[*connection.Error](err); ok && e.Argument != "" {
		diags.AddAttributeError(path.Root(e.Argument), summary(e), detail(e.Err))
	} else if ok {
		diags.AddError(summary(e), detail(e.Err))
	}
	return diags
}

func summary(e *connection.Error) string {
	failure, ok := errors.AsType[*sshdial.Error](e)
	if !ok {
		return "Invalid argument"
	}
	switch failure.Stage {
	case sshdial.StageConfig:
		return "Invalid SSH configuration"
	case sshdial.StageHostKey:
		return "The SSH host key is not trusted"
	case sshdial.StageAuth:
		return "The SSH login was refused"
	case sshdial.StageOpen:
		return "The bastion does not forward"
	}
	return "Cannot reach the SSH server"
}

// detail gives the hint a paragraph of its own.
func detail(err error) string {
	failure, ok := errors.AsType[*sshdial.Error](err)
	if !ok || failure.Hint == "" {
		return err.Error()
	}
	cause := sshdial.Error{Host: failure.Host, Err: failure.Err}
	return cause.Error() + "\n\nHint: " + failure.Hint
}
