// Http fetches a URL through SSH, with net/http. The SSH server resolves the URL's host.
//
//	go run -C examples ./http ann@bastion.example http://consul.internal:8500/v1/status/leader
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"

	"github.com/sshdial/sshdial"
)

// newTransport keeps the default's timeouts and HTTP/2, which a bare Transport with a dial hook lacks.
func newTransport(d *sshdial.Dialer) *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DialContext = d.DialContext
	transport.Proxy = nil // this machine's HTTPS_PROXY would be dialled from the server
	return transport
}

func run(ctx context.Context, target string, cfg *sshdial.Config, url string, out io.Writer) error {
	d, err := sshdial.New(target, cfg)
	if err != nil {
		return err
	}
	defer d.Close()
	client := &http.Client{Transport: newTransport(d)}

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", request.URL.Redacted(), response.Status)
	}
	_, err = io.Copy(out, response.Body)
	return err
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: http TARGET URL")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1], &sshdial.Config{Prompt: sshdial.TerminalPrompt()}, os.Args[2], os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
