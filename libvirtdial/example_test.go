package libvirtdial_test

import (
	"fmt"
	"log"

	"github.com/sshdial/sshdial/libvirtdial"
)

func Example() {
	d, err := libvirtdial.New("qemu+ssh://ann@kvm.example/system?keyfile=~/.ssh/lab&no_tty=1", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()

	// With go-libvirt:
	//
	//	client := libvirt.NewWithDialer(d)
	//	err = client.ConnectToURI(libvirt.ConnectURI(d.RemoteURI()))
	fmt.Println(d.RemoteURI())
	// Output: qemu:///system
}
