package fault

import (
	"syscall"

	"github.com/sshdial/sshdial/internal/errno"
)

// DescriptorsHint is the hint for IsOutOfDescriptors.
const DescriptorsHint = "this machine or process has no file descriptors left: close some, or raise the limit (ulimit -n)"

// IsOutOfDescriptors reports whether err says that no further file or socket can be opened.
func IsOutOfDescriptors(err error) bool {
	return errno.Is(err, syscall.EMFILE) || errno.Is(err, syscall.ENFILE)
}
