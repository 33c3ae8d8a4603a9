package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/pkg/sftp"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/pool"
	"github.com/sshdial/sshdial/internal/remote"
	sshsession "github.com/sshdial/sshdial/internal/session"
)

// The small files that a session keeps open. With largeAtOnce they stay under macOS's limit of 256 descriptors,
// and for other servers under the 100 handles that OpenSSH once allowed.
const (
	openSSHFiles = 200
	otherFiles   = 32
)

var errBadReply = errors.New("the server's answer breaks the SFTP protocol")

// sftpDisk is the fileSystem of an SFTP session.
type sftpDisk struct {
	client  *sftp.Client
	wire    *wire
	openSSH bool
	links   *linkOrder
}

func (s *server) openSFTP(ctx context.Context, need pool.Need) (*session, error) {
	conn, err := s.client.DialSession(ctx, "subsystem", sshsession.Spec{Command: remote.Command{Subsystem: "sftp"}, Need: need})
	if err != nil {
		return nil, err
	}
	return s.start(ctx, conn, func(w *wire) (*session, error) {
		client, err := sftp.NewClientPipe(w, &requestWriter{wire: w}, sftp.UseConcurrentWrites(true))
		if err != nil {
			return nil, err
		}
		s.work.Go(func() { _ = client.Wait() })
		d := sftpDisk{client: client, wire: w, links: &linkOrder{}}
		// Gateways to object stores, which cannot open a file twice, do not offer this one.
		if d.openSSH = d.has("fsync@openssh.com"); !d.openSSH {
			return &session{fileSystem: d, mostFiles: otherFiles}, nil
		}
		if d.has("limits@openssh.com") && d.has("expand-path@openssh.com") { // 8.7 and later take 255 KiB
			d.links.known = true
			err = sftp.MaxPacketUnchecked(blockSize)(client)
		}
		return &session{fileSystem: d, mostFiles: openSSHFiles, openSSH: true}, err
	})
}

func (d sftpDisk) has(extension string) bool {
	_, has := d.client.HasExtension(extension)
	return has
}

// explain rewords an error of pkg/sftp.
func (d sftpDisk) explain(err error) error {
	if errors.Is(err, sftp.ErrSSHFxConnectionLost) {
		d.wire.end(errBadReply) // unless the wire knows better
	}
	status, ok := errors.AsType[*sftp.StatusError](err)
	switch {
	case !ok:
		return err
	case status.FxCode() == sftp.ErrSSHFxOpUnsupported:
		return fault.WithMessage("the server does not support that", errors.ErrUnsupported)
	}
	return fault.WithMessage("the server refused ("+fault.Clip(status.Error(), 200)+")", status)
}

// explainWrite is explain for a call that takes space at path. SFTP has no code for a full disk.
func (d sftpDisk) explainWrite(path string, err error) error {
	status, ok := errors.AsType[*sftp.StatusError](err)
	if !ok || status.FxCode() != sftp.ErrSSHFxFailure {
		return d.explain(err)
	}
	if d.has("statvfs@openssh.com") {
		const readOnly = 1
		switch disk, err := d.client.StatVFS(cmp.Or(folderOf(path), ".")); {
		case err != nil || disk == nil:
		case disk.Flag&readOnly != 0:
			return syscall.EROFS
		case disk.Blocks > 0 && disk.Bavail*disk.Frsize < blockSize, disk.Files > 0 && disk.Favail == 0:
			return syscall.ENOSPC
		}
	}
	return fmt.Errorf("%w, as it does when a disk or a quota is full", d.explain(err))
}

func (d sftpDisk) stat(name string) (entry, error)  { return d.describe(d.client.Stat(name)) }
func (d sftpDisk) lstat(name string) (entry, error) { return d.describe(d.client.Lstat(name)) }

func (d sftpDisk) describe(info fs.FileInfo, err error) (entry, error) {
	if err != nil {
		return entry{}, d.explain(err)
	}
	attributes, _ := info.Sys().(*sftp.FileStat)
	if attributes == nil {
		return entry{}, errBadReply
	}
	e := entryOf(info)
	if attributes.Mode == 0 {
		e.mode = 0o600 // the server has not said
	}
	return e, nil
}

func (d sftpDisk) readDir(ctx context.Context, name string) ([]entry, error) {
	// pkg/sftp gathers a listing for as long as the server goes on. Nothing else is arriving meanwhile.
	ctx, stop := limitListing(ctx, d.wire.heard, maxListing)
	defer stop()
	infos, err := d.client.ReadDirContext(ctx, name)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	entries := make([]entry, len(infos))
	for i := 0; i < len(infos) && err == nil; i++ {
		entries[i], err = d.describe(infos[i], nil)
	}
	return entries, d.explain(err)
}

// limitListing returns a context that ends with errLongListing soon after heard has grown by more than limit.
func limitListing(ctx context.Context, heard *atomic.Int64, limit int64) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	before := heard.Load()
	go func() {
		for await.Sleep(ctx, 50*time.Millisecond) {
			if heard.Load()-before > limit {
				cancel(errLongListing)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

func (d sftpDisk) readlink(name string) (string, error) {
	target, err := d.client.ReadLink(name)
	return target, d.explain(err)
}

// isWindows goes by the home folder, which such servers give as /C:/Users/ann.
func (d sftpDisk) isWindows() (bool, error) {
	home, err := d.client.Getwd()
	if d.explain(err) != nil {
		return false, d.wire.err() // a server that will not say is none
	}
	return hasDrive(home), nil
}

func (d sftpDisk) open(name string, how access) (handle, error) {
	file, err := d.client.OpenFile(name, how.flags())
	switch {
	case err != nil && how == creating:
		return nil, d.explainWrite(name, err)
	case err != nil:
		return nil, d.explain(err)
	case file == nil:
		return nil, errBadReply
	case how == creating:
		d.keepPrivate(name, 0o600)
	}
	return sftpFile{d, file}, nil
}

func (d sftpDisk) mkdir(name string) error {
	if err := d.client.Mkdir(name); err != nil {
		return d.explain(err)
	}
	d.keepPrivate(name, 0o700)
	return nil
}

// keepPrivate is for servers that ignore the mode with which a file is made. If one refuses this,
// it refuses the final mode too, and that is where the transfer reports it.
func (d sftpDisk) keepPrivate(name string, mode fs.FileMode) {
	if !d.openSSH {
		_ = d.client.Chmod(name, mode)
	}
}

func (d sftpDisk) setAttributes(name string, mode fs.FileMode, modified time.Time) error {
	// A server that has no modes or times, such as a gateway to an object store, still takes files.
	ifSupported := func(err error) error {
		if err = d.explain(err); errors.Is(err, errors.ErrUnsupported) {
			return nil
		}
		return err
	}
	chmod := func() error { return ifSupported(d.client.Chmod(name, mode)) }
	if modified.IsZero() {
		return chmod()
	}
	modified = time.Unix(min(max(modified.Unix(), 0), math.MaxUint32), 0) // all that SFTP can carry
	return both(chmod, func() error { return ifSupported(d.client.Chtimes(name, time.Now(), modified)) })
}

func (d sftpDisk) remove(name string) error { return d.explain(d.client.Remove(name)) }

type sftpFile struct {
	disk sftpDisk
	file *sftp.File
}

// ReadAt reads on after a short answer, which pkg/sftp takes for the end of the file.
func (f sftpFile) ReadAt(p []byte, offset int64) (done int, err error) {
	for {
		n, err := f.file.ReadAt(p[done:], offset+int64(done))
		if done += n; n == 0 || done == len(p) || !errors.Is(err, io.EOF) {
			return done, f.disk.explain(err)
		}
	}
}

func (f sftpFile) WriteAt(p []byte, offset int64) (int, error) {
	n, err := f.file.WriteAt(p, offset)
	return n, f.disk.explainWrite(f.file.Name(), err)
}

func (f sftpFile) Close() error { return f.disk.explainWrite(f.file.Name(), f.file.Close()) }
