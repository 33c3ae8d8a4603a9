//go:build unix && !linux

package openssh

// descriptorLimit returns 0, since another process's limit cannot be asked for here.
func descriptorLimit(int) int { return 0 }
