// Package sshdial dials through SSH. If "ssh host" connects, a [Dialer] connects, and what it hands
// back behaves like a socket. When it cannot connect, the [Error] says why and what to do.
//
//	d, err := sshdial.New("ann@bastion.example", nil)
//	if err != nil {
//		return err
//	}
//	defer d.Close()
//	conn, err := d.DialContext(ctx, "tcp", "db.internal:5432")
//
// The package has five parts:
//
//   - [URI], an immutable value that names the destination.
//   - [Dialer], which shares one SSH connection among its callers and replaces it after a loss.
//     [Config] and ssh_config say how, and [Auth] adds credentials.
//   - [KnownHosts], the host key checker.
//   - [Prompt], which asks a person, and can be cancelled.
//   - [Forward], a tunnel for another program.
//
// Package libvirtdial connects go-libvirt by a libvirt URI, and package sshtest is a server for unit tests.
package sshdial
