//go:build !unix

package openssh

import (
	"context"
	"errors"
	"log/slog"

	"github.com/sshdial/sshdial/internal/remote"
	"github.com/sshdial/sshdial/internal/route"
)

// Join always fails, since descriptors cannot be passed here.
func Join(context.Context, *route.Hop, *slog.Logger) (remote.Conn, error) {
	return nil, errors.New("this system has no ControlMaster")
}
