package transfer

import (
	"context"
	"io"
	"io/fs"

	"golang.org/x/sync/errgroup"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
)

// writeFile keeps each block until the server has it, so that it can go on after a loss though r cannot seek.
func (j *job) writeFile(ctx context.Context, to string, r io.Reader, mode fs.FileMode) error {
	if err := checkPath(j.dst.name, to); err != nil {
		return badArgument(err)
	}
	if err := j.locateDestination(ctx, to); err != nil {
		return err
	}
	if err := j.checkFileDestination(ctx); err != nil {
		return err
	}
	return j.install(ctx, entry{name: j.to, mode: mode}, true, func(out *file) error {
		group, writing := errgroup.WithContext(ctx)
		group.Go(func() error {
			for offset := int64(0); ; offset += blockSize {
				b := blocks.Get().(*block)
				size, err := readBlock(writing, r, b)
				if err != nil {
					return j.dst.failed("write", j.to, err)
				}
				j.server.expect(1, 4*offset) // what has gone on for a while is likely to go on
				release := j.throttle.admit(size)
				group.Go(func() error {
					defer release()
					defer blocks.Put(b)
					return j.dst.failed("write", j.to, out.writeAt(writing, b[:size], offset))
				})
				if size < blockSize {
					return nil
				}
			}
		})
		return group.Wait()
	})
}

// readBlock fills b unless r ends first. After an error, a Read may still be using b.
func readBlock(ctx context.Context, r io.Reader, b *block) (int, error) {
	size, err := await.Call(ctx, 0, func() (size int, err error) {
		// io.ReadFull would take r's own io.ErrUnexpectedEOF, as from a cut download, for a plain end.
		for size < blockSize && err == nil && ctx.Err() == nil {
			var n int
			n, err = r.Read(b[size:])
			size += n
		}
		return size, withoutEOF(err)
	}, nil)
	switch {
	case ctx.Err() != nil:
		return 0, stopped(ctx)
	case err != nil:
		return 0, fault.WithMessage("reading its content: "+err.Error(), err)
	}
	return size, nil
}
