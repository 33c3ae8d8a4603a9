// Command libvirt lists the domains at a libvirt URI, with go-libvirt.
//
//	go run -C examples ./libvirt qemu+ssh://ann@kvm.example/system
package main

import (
	"fmt"
	"os"

	"github.com/digitalocean/go-libvirt"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/libvirtdial"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: libvirt URI")
		os.Exit(2)
	}
	names, err := list(os.Args[1], &sshdial.Config{Prompt: sshdial.TerminalPrompt()})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	for _, name := range names {
		fmt.Println(name)
	}
}

func list(uri string, cfg *sshdial.Config) (names []string, _ error) {
	d, err := libvirtdial.New(uri, cfg)
	if err != nil {
		return nil, err
	}
	defer d.Close()

	client := libvirt.NewWithDialer(d)
	if err := client.ConnectToURI(libvirt.ConnectURI(d.RemoteURI())); err != nil {
		return nil, err
	}
	domains, _, err := client.ConnectListAllDomains(1, 0)
	if err != nil {
		return nil, err
	}
	for _, domain := range domains {
		names = append(names, domain.Name)
	}
	return names, client.Disconnect()
}
