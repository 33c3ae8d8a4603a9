// Package transfer copies files and folders over a [sshdial.Dialer].
//
// A file appears whole under its name or not at all: it is written under a temporary name that only its owner
// can read, and then renamed. After a lost connection a transfer logs in again and goes on. It uses SFTP, or a
// POSIX shell where the server has no SFTP.
//
// A remote path is taken as it is, with no patterns or variables. One that is relative, or begins with "~/",
// starts at the user's home. The context covers the whole transfer. Failures are of type [*sshdial.Error];
// those that concern a file also hold an [*fs.PathError], and match [fs.ErrNotExist] or [fs.ErrPermission].
package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/internal/client"
)

// ErrSourceChanged means that a file's size or modification time changed while it was being copied.
var ErrSourceChanged = errors.New("it changed during the transfer")

// Options adjust a transfer. The zero value is ready to use.
type Options struct {
	// Progress is called as bytes arrive, and at least once for each file. Calls come one at a time,
	// from any goroutine, and hold up the transfer. None comes after the transfer has returned.
	Progress func(Progress)

	// Sessions is the most sessions that the transfer opens, up to 64. The default is 8. Only a large transfer on
	// a long link takes more than one. They cost no further login, but count towards the server's MaxSessions:
	// set fewer to leave room there for commands that run meanwhile.
	Sessions int
}

// Progress tells how far a transfer has come.
type Progress struct {
	Path        string // the source file that has just advanced; escape it before you print it
	Done, Total int64  // bytes of the whole transfer; Done never falls
}

// Upload copies a local file or folder to the server. remote is the name that it gets, never a folder to put
// it in, and the folder above that must exist. opts may be nil.
//
// A file replaces a file or link of that name, and a folder is merged into a folder. Modes, modification times,
// empty folders and symbolic links are kept, but not owners, and so not a file's setuid and setgid bits.
// A link is followed only if it is the source itself. After a failure, the files that were finished stay.
func Upload(ctx context.Context, d *sshdial.Dialer, local, remote string, opts *Options) error {
	return run(ctx, d, opts, func(j *job) error {
		j.src, j.dst = newLocalSide(), j.server.side
		return j.copy(ctx, local, remote)
	})
}

// Download is [Upload] the other way. It never writes outside local, whatever names or links the server sends.
func Download(ctx context.Context, d *sshdial.Dialer, remote, local string, opts *Options) error {
	return run(ctx, d, opts, func(j *job) error {
		j.src, j.dst = j.server.side, newLocalSide()
		defer context.AfterFunc(ctx, j.server.abandon)() // the server holds nothing to clear away
		return j.copy(ctx, remote, local)
	})
}

// WriteFile stores all that r gives as the remote file, with exactly that mode where the server keeps modes.
// If r fails, the file is left as it was. If ctx ends, r may be left with one Read in progress, whose result is dropped.
func WriteFile(ctx context.Context, d *sshdial.Dialer, remote string, r io.Reader, mode fs.FileMode) error {
	if r == nil {
		return badArgument(errors.New("the reader is nil"))
	}
	if !mode.IsRegular() || mode&^modeBits != 0 {
		return badArgument(fmt.Errorf("the mode %#o is not that of a regular file", uint32(mode)))
	}
	return run(ctx, d, nil, func(j *job) error {
		j.dst = j.server.side
		return j.writeFile(ctx, remote, r, mode)
	})
}

// run gives work a job, and ends the job's sessions afterwards.
func run(ctx context.Context, d *sshdial.Dialer, opts *Options, work func(*job) error) error {
	options := *cmp.Or(opts, &Options{})
	if options.Sessions < 0 {
		return badArgument(errors.New("a negative number of sessions has no meaning"))
	}
	c := client.Of(cmp.Or(d, &sshdial.Dialer{}))
	sessions := min(cmp.Or(options.Sessions, defaultSessions), maxSessions)
	j := &job{server: newServer(ctx, c, sessions)}
	defer j.server.close()
	j.throttle = newThrottle(j.server.roundTrip, sessions)
	j.largeFiles = make(chan struct{}, largeAtOnce)
	j.meter.report = options.Progress
	err := work(j)
	if ctx.Err() != nil && errors.Is(err, sshdial.ErrConnectionLost) {
		err = stopped(ctx) // it may be we who ended the sessions
	}
	return c.Export(j.conclude(err))
}
