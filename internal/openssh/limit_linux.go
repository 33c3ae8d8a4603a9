package openssh

import "golang.org/x/sys/unix"

// descriptorLimit returns how many descriptors a process may have open, or 0 if that is not known.
func descriptorLimit(pid int) int {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &limit) != nil {
		return 0
	}
	return int(min(limit.Cur, 1<<20))
}
