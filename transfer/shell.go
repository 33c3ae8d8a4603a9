package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/sshdial/sshdial/internal/shell"
)

// shellFunctions use what BusyBox, GNU and the BSDs have in common. Small systems leave out stat and find.
//
// take passes on exactly so many bytes of input, and reads them all before it writes, so that they are used up
// even if its reader has failed. describe prints a line of ls, a time and a name, each ended by a NUL.
const shellFunctions = `if dd iflag=fullblock count=0 </dev/null >/dev/null 2>&1; ` +
	`then take() { dd bs=$1 count=1 iflag=fullblock; }; else take() { dd ibs=1 obs=$1 count=$1; }; fi; ` +
	`describe() { ls -ldn$1 "$2" && printf '\0' && ` +
	`if [ -e "$2" ]; then date -r "$2" +%s 2>/dev/null || stat -L -f %m "$2"; else echo 0; fi && printf '\0%s\0' "$2"; }; ` +
	`list() { ls "$1/." >/dev/null && cd -P "$1" && for f in ./* ./.[!.]* ./..?*; ` +
	`do if [ -e "$f" ] || [ -L "$f" ]; then describe '' "$f" || return; fi; done; }; `

var errBadListing = errors.New("the server's ls or date printed something unexpected")

// shellDisk is the fileSystem of a server that has a POSIX shell and no SFTP.
type shellDisk struct{ sh *shellSession }

// word quotes text for a request, which is one line.
func word(text string) string { return strings.ReplaceAll(shell.Quote(text), "\n", `'"$nl"'`) }

// operand quotes a path so that no program takes it for an option.
func operand(path string) string {
	if !strings.HasPrefix(path, "/") {
		path = "./" + path
	}
	return word(path)
}

func (d shellDisk) do(format string, args ...any) error {
	_, err := d.sh.run(fmt.Sprintf(format, args...))
	return err
}

func (d shellDisk) stat(name string) (entry, error) {
	return d.describeOne("describe L " + operand(name))
}

func (d shellDisk) lstat(name string) (entry, error) {
	return d.describeOne("describe '' " + operand(name))
}

func (d shellDisk) readDir(_ context.Context, name string) ([]entry, error) {
	return d.describe("list " + operand(name))
}

func (d shellDisk) describeOne(script string) (entry, error) {
	entries, err := d.describe(script)
	if err != nil {
		return entry{}, err
	}
	if len(entries) != 1 {
		return entry{}, errBadListing
	}
	return entries[0], nil
}

func (d shellDisk) describe(script string) ([]entry, error) {
	output, err := d.sh.run(script)
	if err != nil {
		return nil, err
	}
	return parseListing(string(output))
}

// parseListing reads the output of describe.
func parseListing(output string) (entries []entry, err error) {
	parts := strings.Split(output, "\x00")
	if len(parts)%3 != 1 {
		return nil, errBadListing
	}
	for ; len(parts) > 1; parts = parts[3:] {
		columns := strings.Fields(parts[0]) // mode, links, owner, group, size and more
		seconds, err := strconv.ParseInt(strings.TrimSpace(parts[1]), 10, 64)
		if err != nil || len(columns) < 5 || len(columns[0]) < 10 {
			return nil, errBadListing
		}
		e := entry{name: path.Base(parts[2]), mode: parseMode(columns[0]), modified: time.Unix(seconds, 0)}
		if e.mode.IsRegular() {
			if e.size, err = strconv.ParseInt(columns[4], 10, 64); err != nil {
				return nil, errBadListing
			}
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// parseMode reads the ten letters with which ls -l begins.
func parseMode(letters string) (mode fs.FileMode) {
	switch letters[0] {
	case '-':
	case 'd':
		mode = fs.ModeDir
	case 'l':
		mode = fs.ModeSymlink
	default:
		mode = fs.ModeIrregular
	}
	for i := range 9 {
		if strings.IndexByte("rwxst", letters[1+i]) >= 0 {
			mode |= 0o400 >> i
		}
	}
	for i, bit := range []fs.FileMode{fs.ModeSetuid, fs.ModeSetgid, fs.ModeSticky} {
		if strings.IndexByte("sStT", letters[3+3*i]) >= 0 {
			mode |= bit
		}
	}
	return mode
}

// octal is a mode as chmod takes it.
func octal(mode fs.FileMode) string {
	bits := uint64(mode.Perm())
	for i, bit := range []fs.FileMode{fs.ModeSetuid, fs.ModeSetgid, fs.ModeSticky} {
		if mode&bit != 0 {
			bits |= 0o4000 >> i
		}
	}
	return strconv.FormatUint(bits, 8)
}

func (d shellDisk) readlink(name string) (string, error) {
	output, err := d.sh.run("readlink " + operand(name))
	return strings.TrimSuffix(string(output), "\n"), err
}

// isWindows still asks the shell, since the side takes every call for a round trip.
func (d shellDisk) isWindows() (bool, error) { return false, d.do(":") }

func (d shellDisk) open(name string, how access) (handle, error) {
	file := shellFile{d.sh, operand(name)}
	if how == creating {
		// A folder's default ACL beats the umask.
		return file, d.do("set -C && true >%[1]s && chmod 600 %[1]s", file.name)
	}
	return file, nil
}

func (d shellDisk) mkdir(name string) error  { return d.do("mkdir -m 700 %s", operand(name)) }
func (d shellDisk) remove(name string) error { return d.do("rm -f %s", operand(name)) }

func (d shellDisk) symlink(target, name string) error {
	return d.do("ln -s -- %s %s", word(target), operand(name))
}

func (d shellDisk) setAttributes(name string, mode fs.FileMode, modified time.Time) error {
	if modified.IsZero() {
		return d.do("chmod %s %s", octal(mode), operand(name))
	}
	return d.do("chmod %s %[2]s && touch -c -t %s %[2]s", octal(mode), operand(name), modified.UTC().Format("200601021504.05"))
}

// rename keeps mv from moving the file into a folder, or through a link to one. It also removes a link that
// leads nowhere, since BusyBox's mv gives up on one that it cannot follow. Without -l, so does its ls.
func (d shellDisk) rename(from, to string, _ bool) error {
	return d.do(`if [ -L %[2]s ]; then if [ -d %[2]s ] || [ ! -e %[2]s ]; then ls -ld %[1]s >/dev/null && rm -f %[2]s || return; fi; `+
		`elif [ -d %[2]s ]; then echo mv: Is a directory >&2; return 1; fi; mv -f %[1]s %[2]s </dev/null`, operand(from), operand(to))
}

// A shellFile is opened anew by each request.
type shellFile struct {
	sh   *shellSession
	name string // quoted
}

func (f shellFile) ReadAt(p []byte, offset int64) (int, error) {
	count := (len(p) + blockSize - 1) / blockSize
	output, err := f.sh.run(fmt.Sprintf("dd if=%s bs=%d skip=%d count=%d", f.name, blockSize, offset/blockSize, count))
	if err == nil && len(output) < len(p) {
		err = io.EOF
	}
	return copy(p, output), err
}

// WriteAt does not let dd make the file anew, which would leave a hole where the earlier blocks were.
func (f shellFile) WriteAt(p []byte, offset int64) (int, error) {
	script := fmt.Sprintf(`{ take %d 2>/dev/null || echo failed >&3; } | `+
		`{ [ -f %[2]s ] || ls -d %[2]s && dd of=%[2]s bs=%d seek=%d conv=notrunc; }`, len(p), f.name, blockSize, offset/blockSize)
	output, err := f.sh.exchange("", script, p)
	if err != nil {
		return 0, err
	}
	if len(output) > 0 {
		return 0, errors.New("the server's dd did not pass on all the bytes")
	}
	return len(p), nil
}

func (shellFile) Close() error { return nil }
