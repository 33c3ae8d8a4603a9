package main

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"

	"github.com/sshdial/sshdial"
)

const (
	loopback   = "127.0.0.1:0"
	sessionKey = "session" // in a resource's private data, which is all that Close is given
)

// session is one open resource.
type session struct {
	dialers []*sshdial.Dialer // each dials through the one before
}

// logIn goes hop by hop, so that it knows whose arguments to blame. It returns the destination's Dialer.
func (s *session) logIn(ctx context.Context, c connection) (*sshdial.Dialer, diag.Diagnostic) {
	logger := slog.New(tflogHandler{ctx: context.WithoutCancel(ctx)})
	// Waiting also retries a refused login, so by default it would make a wrong key slow to show.
	connect := (*sshdial.Dialer).Connect
	if timeout, err := time.ParseDuration(c.Timeout.ValueString()); err == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
		connect = (*sshdial.Dialer).WaitReady
	}
	var last *sshdial.Dialer
	for _, h := range c.hops() {
		cfg := h.config()
		cfg.Logger = logger
		if last != nil {
			cfg.DialContext = last.DialContext
		}
		d, err := sshdial.NewFromURI(h.address(), cfg)
		if err != nil {
			return nil, h.diagnostic(err)
		}
		s.dialers, last = append(s.dialers, d), d
		if err := connect(d, ctx); err != nil {
			return nil, h.diagnostic(err)
		}
	}
	return last, nil
}

// close closes the forward too, which belongs to the last Dialer.
func (s *session) close() (diags diag.Diagnostics) {
	for _, d := range slices.Backward(s.dialers) {
		if err := d.Close(); err != nil {
			diags.AddWarning("The SSH connection did not close cleanly", describe(err, ""))
		}
	}
	return diags
}

// sessions keeps the open resources between calls.
type sessions struct {
	mu   sync.Mutex
	byID map[string]*session
}

// open logs in and starts a forward, which outlives ctx. A failure is reported in resp.
func (all *sessions) open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse,
	c connection, forward func(*sshdial.Dialer) (*sshdial.Forward, error),
) endpoint {
	if !req.Config.Raw.IsFullyKnown() {
		// Terraform and OpenTofu put Open off until then. Going on would take an unknown host_key for none.
		resp.Diagnostics.AddError("Unknown arguments", "The connection cannot be opened until all its arguments are known.")
		return endpoint{}
	}
	s, id := new(session), strconv.Quote(rand.Text()) // private data must be JSON
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, sessionKey, []byte(id))...)
	d, failure := s.logIn(ctx, c)
	var f *sshdial.Forward
	if failure == nil {
		var err error
		if f, err = forward(d); err != nil {
			failure = diag.NewErrorDiagnostic("Cannot start forwarding", describe(err, ""))
		}
	}
	if resp.Diagnostics.Append(failure); resp.Diagnostics.HasError() {
		s.close()
		return endpoint{}
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID == nil {
		all.byID = map[string]*session{}
	}
	all.byID[id] = s
	return endpointAt(f.Addr().(*net.TCPAddr))
}

// Close ends a resource's session.
func (all *sessions) Close(ctx context.Context, req ephemeral.CloseRequest, resp *ephemeral.CloseResponse) {
	id, diags := req.Private.GetKey(ctx, sessionKey)
	resp.Diagnostics.Append(diags...)
	all.mu.Lock()
	s := all.byID[string(id)]
	delete(all.byID, string(id))
	all.mu.Unlock()
	if s != nil {
		resp.Diagnostics.Append(s.close()...)
	}
}

func (all *sessions) closeAll() {
	all.mu.Lock()
	defer all.mu.Unlock()
	var closing sync.WaitGroup
	for _, s := range all.byID {
		closing.Go(func() { s.close() })
	}
	closing.Wait()
	clear(all.byID)
}
