package transfer

import "sync"

// A linkOrder is how a session's server reads a request for a link. OpenSSH and pkg/sftp put the target first.
// The protocol's draft puts it last, and a server that follows it would make the link at the target's path.
type linkOrder struct {
	mu                sync.Mutex // guards the fields below, and is held while the order is found out
	known, targetLast bool
}

// symlink takes a name that is temporary.
func (d sftpDisk) symlink(target, name string) error {
	targetLast, err := d.takesTargetLast(name)
	if err != nil {
		return err
	}
	if targetLast {
		target, name = name, target
	}
	return d.explain(d.client.Symlink(target, name))
}

// takesTargetLast asks for a link between two temporary names, and sees which of them appears.
func (d sftpDisk) takesTargetLast(temporary string) (bool, error) {
	d.links.mu.Lock()
	defer d.links.mu.Unlock()
	if d.links.known {
		return d.links.targetLast, nil
	}
	first, made := temporaryName(temporary), temporary
	if err := d.client.Symlink(first, temporary); err != nil {
		return false, d.explain(err)
	}
	if _, err := d.lstat(first); err == nil {
		made = first
	}
	if err := d.remove(made); err != nil {
		return false, err
	}
	d.links.known, d.links.targetLast = true, made == first
	return d.links.targetLast, nil
}
