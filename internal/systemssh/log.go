package systemssh

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/sshdial/sshdial/internal/await"
)

// A logFile is where one ssh logs, apart from its standard error, which a server can write to.
// Reading it waits for more, until end has been called.
type logFile struct {
	io.Reader
	path       string
	end, close func()
}

// openPlainLog returns a log that is a file. Nothing tells when a file has grown, so it is polled.
//
// Microsoft's ssh.exe cannot share such a file, and a named pipe is no way out. It opens its log with
// FILE_APPEND_DATA alone, which on a pipe is not a right to write, so every line would be lost in silence.
func (l *login) openPlainLog() (*logFile, error) {
	file, err := os.CreateTemp(l.dir, "log")
	if err != nil {
		return nil, err
	}
	ended := make(chan struct{})
	return &logFile{
		Reader: growingFile{file, ended}, path: file.Name(),
		end:   func() { close(ended) },
		close: func() { _, _ = file.Close(), os.Remove(file.Name()) },
	}, nil
}

type growingFile struct {
	file  *os.File
	ended <-chan struct{}
}

func (g growingFile) Read(p []byte) (int, error) {
	pauses := await.Backoff{First: time.Millisecond, Most: 100 * time.Millisecond}
	for {
		last := await.IsClosed(g.ended)
		if n, err := g.file.Read(p); last || !errors.Is(err, io.EOF) {
			return n, err
		}
		await.Within(pauses.Next(), g.ended)
	}
}
