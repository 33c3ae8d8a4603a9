package route

import (
	"context"
	"errors"

	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/sshconfig"
)

// SystemSSH says when the system's ssh logs in for us.
type SystemSSH int

// The values of package sshdial's SystemSSH.
const (
	Never SystemSSH = iota
	Fallback
	Always
)

// resolveSettings reads ssh_config for a hop. It sets query.ForSSH if only ssh may log in there.
func (r Request) resolveSettings(ctx context.Context, query *sshconfig.Query) (*sshconfig.Settings, error) {
	query.ForSSH = r.SystemSSH == Always
	settings, err := sshconfig.Resolve(ctx, *query)
	if r.SystemSSH == Fallback && errors.Is(err, fault.ErrNeedsSystemSSH) {
		query.ForSSH = true
		return sshconfig.Resolve(ctx, *query)
	}
	return settings, err
}
