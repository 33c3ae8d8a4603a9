package fault

import (
	"errors"
	"fmt"
	"syscall"
)

// maxSocketPath is 103 on macOS and FreeBSD, and 107 on Linux and Windows.
const maxSocketPath = len(syscall.RawSockaddrUnix{}.Path) - 1

// ExplainSocketPath names the limit where err, from dialing or listening at a local Unix socket, means that
// its path is too long: the system says only "invalid argument". It returns any other err, or nil, as it is.
func ExplainSocketPath(err error, path string) error {
	if len(path) <= maxSocketPath || !errors.Is(err, syscall.EINVAL) {
		return err
	}
	text := fmt.Sprintf("the socket path %s has %d bytes, which is past this system's limit of %d", path, len(path), maxSocketPath)
	return Permanent(WithMessage(text, err))
}
