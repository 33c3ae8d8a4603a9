package remote

import (
	"context"

	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/route"
)

// Jump is the part of a Conn that the next hop needs. Whoever is reached through it must close it.
type Jump interface {
	Hop() *route.Hop
	Dial(ctx context.Context, to Addr) (Stream, error)
	Close(cause *fault.Error)
}
