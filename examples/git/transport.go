package main

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/sshdial/sshdial"
)

// sshTransport fetches by running git-upload-pack on the server.
type sshTransport struct{ cfg *sshdial.Config }

func (t sshTransport) NewUploadPackSession(e *transport.Endpoint, _ transport.AuthMethod) (transport.UploadPackSession, error) {
	if strings.HasPrefix(e.Path, "-") {
		return nil, errors.New("the repository's path starts with -, like an option")
	}
	u := sshdial.URI{}.WithHost(e.Host).WithUser(e.User)
	if e.Port != 22 { // go-git fills in 22, which would beat the Port of ssh_config
		u = u.WithPort(e.Port)
	}
	d, err := sshdial.NewFromURI(u, t.cfg)
	if err != nil {
		return nil, err
	}
	return &fetch{dialer: d, path: e.Path}, nil
}

func (sshTransport) NewReceivePackSession(*transport.Endpoint, transport.AuthMethod) (transport.ReceivePackSession, error) {
	return nil, errors.New("this example does not push")
}

// A fetch is one run of git-upload-pack. go-git asks it for the references first, and then for a pack.
type fetch struct {
	dialer *sshdial.Dialer
	path   string
	conn   net.Conn
}

func (f *fetch) AdvertisedReferences() (*packp.AdvRefs, error) {
	return f.AdvertisedReferencesContext(context.Background())
}

func (f *fetch) AdvertisedReferencesContext(ctx context.Context) (_ *packp.AdvRefs, err error) {
	if f.conn, err = f.dialer.DialCommand(ctx, sshdial.Quote("git-upload-pack", f.path)); err != nil {
		return nil, err
	}
	// The conn outlives ctx, so closing it is how a fetch is cancelled.
	context.AfterFunc(ctx, func() { _ = f.conn.Close() })
	refs := packp.NewAdvRefs()
	if err := refs.Decode(f.conn); err != nil {
		return nil, err // an *sshdial.ExitError with git's own words, if the command failed
	}
	transport.FilterUnsupportedCapabilities(refs.Capabilities)
	return refs, nil
}

func (f *fetch) UploadPack(_ context.Context, request *packp.UploadPackRequest) (*packp.UploadPackResponse, error) {
	if request.IsEmpty() {
		return nil, transport.ErrEmptyUploadPackRequest
	}
	if err := request.UploadRequest.Encode(f.conn); err != nil {
		return nil, err
	}
	if err := request.UploadHaves.Encode(f.conn, true); err != nil {
		return nil, err
	}
	if err := pktline.NewEncoder(f.conn).EncodeString("done\n"); err != nil {
		return nil, err
	}
	response := packp.NewUploadPackResponse(request)
	return response, response.Decode(io.NopCloser(f.conn))
}

func (f *fetch) Close() error { return f.dialer.Close() }
