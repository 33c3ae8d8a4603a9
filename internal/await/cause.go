package await

import (
	"context"
	"errors"

	"github.com/sshdial/sshdial/internal/fault"
)

type internalCause struct{ error }

func (c internalCause) Unwrap() error { return c.error }

// InternalCause marks a cause with which the library itself ends a context, so that Cause leaves it as it is.
func InternalCause(cause error) error { return internalCause{cause} }

// Cause returns why ctx ended. A caller's cause is made to match ctx.Err as well. If it holds another
// call's failure, as an errgroup's does, only its words are kept, so that it cannot pass for this call's.
func Cause(ctx context.Context) error {
	cause := context.Cause(ctx)
	if _, internal := cause.(internalCause); internal || cause == ctx.Err() { //nolint:errorlint // one that is wrapped came by way of a caller
		return cause
	}
	_, failed := errors.AsType[*fault.Error](cause)
	_, exited := errors.AsType[*fault.ExitError](cause)
	if failed || exited {
		return fault.WithMessage(ctx.Err().Error()+" ("+cause.Error()+")", ctx.Err())
	}
	return fault.WithMessage(cause.Error(), cause, ctx.Err())
}
