package sshconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sshdial/sshdial/internal/account"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/textfile"
)

const (
	maxBytes = 16 << 20
	maxDepth = 16
	// maxKeptBytes is how much text, over all files, goes through the parser library and is kept as directives.
	// That takes half a second and 30 MB for each MiB, and a fleet reads its file once for each hop.
	// So any more is kept as text, and scanned in each pass.
	maxKeptBytes = 8 << 10
	// includeCost is charged for each path that an Include names or finds, so that small files cannot fan out for ever.
	includeCost = 128
)

var errTooLarge = fmt.Errorf("ssh_config with all its includes is past the limit of %d MiB", maxBytes>>20)

// role tells which file a chain of includes began with.
type role int

const (
	namedFile role = iota
	userFile
	systemFile
)

type scope struct {
	role  role
	depth int
	inert bool // included by a block that does not apply: checked, but nothing in it matches
}

// isGuarded reports whether the file is refused when others can change it.
func (s scope) isGuarded() bool {
	return s.depth > 0 || s.role == userFile || s.role == systemFile && guardsSystemFile
}

// file is read once per Query, so that both passes see the same text, even from a pipe.
type file struct {
	size       int64
	directives iter.Seq2[directive, error]
}

func (e *evaluator) readTop(ctx context.Context, path string, in scope) error {
	err := e.read(ctx, path, in)
	if isUnreadable(err) && in.role != namedFile {
		e.log.DebugContext(ctx, "skipping ssh_config", "reason", err)
		return nil
	}
	return errorAt(Origin{}, "reading ssh_config", err)
}

func (e *evaluator) read(ctx context.Context, path string, in scope) error {
	if in.depth > maxDepth {
		return fmt.Errorf("includes are nested past the limit of %d, or form a loop", maxDepth)
	}
	f := e.files[path]
	if f == nil {
		text, err := readText(ctx, path, e.budget, in.isGuarded())
		if err != nil {
			return err
		}
		e.log.DebugContext(ctx, "reading ssh_config", "file", path)
		if f, err = e.newFile(path, text); err != nil {
			return err
		}
		e.files[path] = f
	}
	if err := e.spend(f.size); err != nil {
		return err
	}
	return e.walk(ctx, f.directives, in)
}

func (e *evaluator) newFile(path, text string) (*file, error) {
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n") // else a file with CR line ends would pass for one long Host line
	}
	if e.kept+len(text) > maxKeptBytes {
		return &file{int64(len(text)), e.index.scan(path, text)}, nil
	}
	e.kept += len(text)
	directives, err := e.index.parseFile(path, text)
	return &file{int64(len(text)), checked(directives)}, err
}

func (e *evaluator) spend(size int64) error {
	if e.budget -= size; e.budget < 0 {
		return errTooLarge
	}
	return nil
}

func readText(ctx context.Context, path string, limit int64, guarded bool) (string, error) {
	// O_NONBLOCK, or opening a named pipe would wait for a writer whatever ctx says.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	defer context.AfterFunc(ctx, func() { _ = f.Close() })()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	if info.IsDir() {
		return "", &fs.PathError{Op: "read", Path: path, Err: syscall.EISDIR}
	}
	if guarded {
		if err := checkOwnerAndMode(path, info); err != nil {
			return "", err
		}
	}
	// The text is built in place, since each copy of it would count towards the peak of memory.
	var text strings.Builder
	text.Grow(int(max(0, min(info.Size(), limit))))
	limited := &io.LimitedReader{R: f, N: limit + 1}
	_, err = io.CopyBuffer(&text, textfile.NewReader(limited), make([]byte, 4<<10))
	switch {
	case limited.N == 0:
		return "", fmt.Errorf("%s: %w", path, errTooLarge)
	case err != nil && ctx.Err() != nil:
		return "", context.Cause(ctx)
	}
	return text.String(), err
}

func (e *evaluator) include(ctx context.Context, d directive, in scope) error {
	for _, word := range d.words {
		paths, err := e.findIncluded(ctx, word, in.role)
		if errors.Is(err, errUnsetVariable) {
			// As ssh does, so that one file can name a variable that only some machines set.
			e.warnOnce(ctx, d, "skipping an Include that names an unset variable", err.Error)
		} else if err != nil {
			return err
		}
		if err := e.spend(includeCost * int64(1+len(paths))); err != nil {
			return err
		}
		for _, path := range paths {
			if err := e.read(ctx, path, in); err != nil && !isAbsent(err) {
				return err
			}
		}
	}
	return nil
}

// isUnreadable tells a file that cannot be read from an error within it, which has been placed at its line.
func isUnreadable(err error) bool {
	_, placed := errors.AsType[*fault.Error](err)
	_, failed := errors.AsType[*fs.PathError](err)
	return failed && !placed
}

// isAbsent is true for what an Include passes over: a dangling link, or a folder.
func isAbsent(err error) bool {
	return isUnreadable(err) && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EISDIR))
}

func (e *evaluator) findIncluded(ctx context.Context, word string, from role) ([]string, error) {
	t, err := e.tokensSoFar() // afresh for each word, since the file before may have changed them
	if err != nil {
		return nil, err
	}
	path, err := expander{tokens: t, variables: true}.expand(word)
	if err != nil {
		return nil, err
	}
	path = account.NativePath(path)
	g := glob{pattern: filepath.ToSlash(path)}
	switch {
	case strings.HasPrefix(path, "~") && from == systemFile:
		return nil, errors.New("the system file cannot include a path that starts with ~")
	case strings.HasPrefix(path, "~"):
		g.dir, g.pattern, _ = strings.Cut(g.pattern, "/")
		g.dir, _ = account.ExpandPath(g.dir) // no home, no files
	case filepath.IsAbs(path) || strings.HasPrefix(g.pattern, "/"):
		volume := filepath.VolumeName(path)
		g.dir, g.pattern = volume+string(filepath.Separator), g.pattern[len(volume):]
	case from == systemFile:
		g.dir = e.systemDir
	default:
		g.dir = e.userDir()
	}
	if _, seen := e.globs[g]; !seen && g.dir != "" {
		e.globs[g], err = g.find(func(paths int) error { return cmp.Or(context.Cause(ctx), e.spend(includeCost*int64(paths))) })
	}
	return e.globs[g], err
}
