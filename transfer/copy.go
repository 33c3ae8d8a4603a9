package transfer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

const (
	// A small file is held in memory, and takes one session. The blocks of a large one take them all.
	smallFile = 1 << 20
	blockSize = 128 << 10
	// largeAtOnce bounds the open files that sessions do not count. See side.acquire.
	largeAtOnce = 32
)

type block [blockSize]byte

// blocks keeps no state that a caller could observe.
var blocks = sync.Pool{New: func() any { return new(block) }}

// copy copies a file or a folder from j.src to j.dst.
func (j *job) copy(ctx context.Context, from, to string) error {
	err := errors.Join(checkPath(j.src.name, from), checkPath(j.dst.name, to))
	if err != nil {
		return badArgument(err)
	}
	if j.from, err = j.src.locate(ctx, from); err != nil {
		return err
	}
	root, err := j.src.stat(ctx, j.from)
	if err != nil {
		return j.src.failed("read", j.from, err)
	}
	root.name = ""
	if !root.mode.IsDir() && !root.mode.IsRegular() {
		return j.src.failed("read", j.from, errSpecial)
	}
	if err := j.locateDestination(ctx, to); err != nil {
		return err
	}
	if j.fromWindows, err = j.src.isWindows(); err != nil {
		return j.src.failed("read", j.from, err)
	}
	if root.mode.IsDir() {
		return j.copyTree(ctx, root)
	}
	j.meter.total = root.size
	j.server.expect(1, root.size)
	if err := j.checkFileDestination(ctx); err != nil {
		return err
	}
	return j.copyFile(ctx, &root)
}

// locateDestination sets j.to.
func (j *job) locateDestination(ctx context.Context, to string) (err error) {
	if j.to, err = j.dst.locate(ctx, to); err != nil {
		return err
	}
	name := j.to[len(folderOf(j.to)):]
	if name == "." || name == ".." || hasDrive(name) || checkWindowsName(name) == nil {
		return nil
	}
	windows, err := j.dst.isWindows()
	if windows {
		err = checkWindowsName(name)
	}
	return j.dst.failed("write", j.to, err)
}

// checkFileDestination refuses to put a file in the place of a folder or a device, before any of it is sent.
func (j *job) checkFileDestination(ctx context.Context) error {
	if strings.HasSuffix(j.to, "/") {
		return j.dst.failed("write", j.to, errIsFolder)
	}
	// Any failure of this call either does not matter or comes again with the next.
	present, err := j.dst.stat(ctx, j.to)
	switch {
	case err == nil && present.mode.IsDir():
		return j.dst.failed("write", j.to, errIsFolder)
	case err == nil && !present.mode.IsRegular(), isDevice(j.to):
		return j.dst.failed("write", j.to, errSpecial)
	}
	return nil
}

func (j *job) copyFile(ctx context.Context, e *entry) error {
	if e.size < 0 {
		return j.src.failed("read", join(j.from, e.name), errors.New("its size is negative"))
	}
	if e.size <= smallFile {
		return j.copySmallFile(ctx, e)
	}
	j.largeFiles <- struct{}{}
	defer func() { <-j.largeFiles }()
	return j.copyLargeFile(ctx, e)
}

func (j *job) copySmallFile(ctx context.Context, e *entry) error {
	release := sync.OnceFunc(j.throttle.admit(int(e.size)))
	defer release()
	in := j.src.newFile(join(j.from, e.name), reading, false)
	data := make([]byte, e.size)
	if err := inBlocks(ctx, data, func(ctx context.Context, p []byte, offset int64) error { return j.read(ctx, in, p, offset) }); err != nil {
		in.discard()
		return err
	}
	if err := j.finishReading(ctx, in, e); err != nil {
		return err
	}
	return j.install(ctx, j.copyOf(e), false, func(out *file) error {
		defer release()
		defer func() { data = nil }() // the throttle no longer counts it
		return inBlocks(ctx, data, func(ctx context.Context, p []byte, offset int64) error { return j.write(ctx, e, out, p, offset) })
	})
}

// inBlocks calls do for all the blocks of data at once, so that a loss undoes only those that have not arrived.
func inBlocks(ctx context.Context, data []byte, do func(ctx context.Context, p []byte, offset int64) error) error {
	if len(data) <= blockSize {
		return do(ctx, data, 0)
	}
	group, ctx := errgroup.WithContext(ctx)
	for offset := 0; offset < len(data); offset += blockSize {
		group.Go(func() error { return do(ctx, data[offset:min(offset+blockSize, len(data))], int64(offset)) })
	}
	return group.Wait()
}

func (j *job) copyLargeFile(ctx context.Context, e *entry) error {
	in := j.src.newFile(join(j.from, e.name), reading, true)
	defer in.discard()
	return j.install(ctx, j.copyOf(e), true, func(out *file) error {
		group, copying := errgroup.WithContext(ctx)
		for offset, last := int64(0), false; offset < e.size && !last; offset += blockSize {
			size := int(min(blockSize, e.size-offset))
			release := j.throttle.admit(size)
			last = copying.Err() != nil // one more block turns the end of ctx into an error
			group.Go(func() error {
				defer release()
				b := blocks.Get().(*block)
				defer blocks.Put(b)
				if err := j.read(copying, in, b[:size], offset); err != nil {
					return err
				}
				return j.write(copying, e, out, b[:size], offset)
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		return j.finishReading(ctx, in, e)
	})
}

// copyOf describes what the destination is to hold for a file of the source.
func (j *job) copyOf(e *entry) entry {
	return entry{name: join(j.to, e.name), mode: copiedMode(e.mode, j.fromWindows), size: e.size, modified: e.modified}
}

// read fills p from the source. An empty p stands for an empty file, and read makes sure that it is one.
func (j *job) read(ctx context.Context, in *file, p []byte, offset int64) error {
	want := len(p)
	if want == 0 {
		p = make([]byte, 1) // files in /proc claim to be empty
	}
	n, err := in.readAt(ctx, p, offset)
	if err == nil && n != want {
		err = fmt.Errorf("%w, or does not hold as much as its size says", ErrSourceChanged)
	}
	return j.src.failed("read", in.name, err)
}

func (j *job) write(ctx context.Context, e *entry, out *file, p []byte, offset int64) error {
	if err := out.writeAt(ctx, p, offset); err != nil {
		return j.dst.failed("write", join(j.to, e.name), err)
	}
	return j.meter.add(join(j.from, e.name), len(p))
}

// finishReading closes a source that has been read, and makes sure that it is still what the scan saw.
func (j *job) finishReading(ctx context.Context, in *file, e *entry) error {
	return both(func() error {
		now, err := j.src.stat(ctx, in.name)
		if err == nil && (now.size != e.size || !now.modified.Equal(e.modified)) {
			err = ErrSourceChanged
		}
		return j.src.failed("read", in.name, err)
	}, func() error {
		in.discard()
		return nil
	})
}
