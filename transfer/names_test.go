package transfer

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARemotePathIsSpeltForItsServer(t *testing.T) {
	for _, c := range []struct{ path, posix, windows string }{
		{`C:\Users\ann\x`, `C:\Users\ann\x`, "/C:/Users/ann/x"},
		{"d:/x", "d:/x", "/d:/x"},
		{"/C:/x", "/C:/x", "/C:/x"},
		{`site\a`, `site\a`, "site/a"},
		{`\\nas\share\a`, `\\nas\share\a`, "//nas/share/a"},
		{`~\a`, `~\a`, "./a"},
		{"~/a", "./a", "./a"},
		{"~", ".", "."},
		{"~ann/a", "~ann/a", "~ann/a"},
		{"a:b", "a:b", "a:b"},
		{"link/../a", "link/../a", "link/../a"},
	} {
		assert.Equal(t, c.posix, serverPath(c.path, false))
		assert.Equal(t, c.windows, serverPath(c.path, true))
		assert.True(t, c.posix == c.windows || dependsOnSystem(c.path), c.path)
	}
}

func TestANameMustLandInItsFolderAsItself(t *testing.T) {
	check := func(windows bool, names ...string) error {
		var entries []entry
		for _, name := range names {
			entries = append(entries, entry{name: name})
		}
		_, err := checkNames(entries, windows)
		return err
	}
	for _, names := range [][]string{{""}, {"."}, {".."}, {"/"}, {"a/b"}, {"a\x00"}, {"a", "b", "a"}} {
		assert.Error(t, check(false, names...), "%q", names)
		assert.Error(t, check(true, names...), "%q", names)
	}
	for _, names := range [][]string{
		{`..\x`}, {`\x`}, {"C:x"}, {"a:stream"}, {"a::$DATA"}, {".. "}, {"..."}, {"a."}, {"a "}, {"a\n"}, {"a*"}, {"\xff"},
		{"CON"}, {"nul.txt"}, {"Aux .tar.gz"}, {"com1"}, {"LPT9.x"}, {"COM²"}, {"conout$"}, {"Makefile", "makefile"},
	} {
		assert.NoError(t, check(false, names...), "%q", names)
		assert.Error(t, check(true, names...), "%q", names)
	}
	assert.NoError(t, check(true, "console", "COM", "com10", "company.txt", ".con", " a", "..a", "é", "a b'$"))
}

func TestACopyLendsNoRightsThatItsSourceDidNot(t *testing.T) {
	assert.Equal(t, fs.FileMode(0o777), copiedMode(0o777|fs.ModeSetuid|fs.ModeSetgid, false))
	assert.Equal(t, 0o770|fs.ModeSetgid, copiedMode(0o770|fs.ModeDir|fs.ModeSetgid, false))
	assert.Equal(t, fs.FileMode(0o644), copiedMode(0o666, true))
	assert.Equal(t, fs.FileMode(0o755), copiedMode(0o777|fs.ModeDir, true))
}

func TestOnlyNamesRightInDevAreDevices(t *testing.T) {
	assert.True(t, isDevice("/dev/stdout"))
	assert.False(t, isDevice("/dev/shm/key"))
	assert.False(t, isDevice("/srv/dev/a"))
}
