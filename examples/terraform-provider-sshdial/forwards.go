package main

import (
	"context"
	"crypto/rand"
	"net"
	"strconv"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/sshdial/sshdial"
	"github.com/sshdial/sshdial/connection"
)

const idKey = "id" // in a resource's private data, which is all that Close is given

// forwards keeps the open resources between calls. Those with equal arguments share one login.
type forwards struct {
	pool connection.Pool // closing it closes every forward

	mu   sync.Mutex // guards byID
	byID map[string]*sshdial.Forward
}

// connect logs in for a resource whose arguments are valid. It reports a failure in resp, and then returns nil.
func (all *forwards) connect(ctx context.Context, c *config, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) *sshdial.Dialer {
	if resp.Diagnostics.Append(c.diags...); resp.Diagnostics.HasError() {
		return nil
	}
	if !req.Config.Raw.IsFullyKnown() { // Terraform and OpenTofu put Open off until then
		resp.Diagnostics.AddError("Unknown arguments", "The connection cannot be opened until all its arguments are known.")
		return nil
	}
	d, err := all.pool.Connect(ctx, connection.FromFramework(c.Object))
	resp.Diagnostics.Append(diagnostics(err)...)
	return d
}

// keep holds a new forward until Close, exports its address, and returns local_endpoint.
func (all *forwards) keep(ctx context.Context, c *config, f *sshdial.Forward, resp *ephemeral.OpenResponse) string {
	id := strconv.Quote(rand.Text()) // private data must be JSON
	resp.Diagnostics.Append(resp.Private.SetKey(ctx, idKey, []byte(id))...)
	all.mu.Lock()
	if all.byID == nil {
		all.byID = map[string]*sshdial.Forward{}
	}
	all.byID[id] = f
	all.mu.Unlock()

	addr := *f.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	if c.text("local_host").IsNull() { // else Terraform wants it back as it was written
		resp.Diagnostics.Append(resp.Result.SetAttribute(ctx, path.Root("local_host"), addr.IP.String())...)
	}
	resp.Diagnostics.Append(resp.Result.SetAttribute(ctx, path.Root("local_port"), addr.Port)...)
	resp.Diagnostics.Append(resp.Result.SetAttribute(ctx, path.Root("local_endpoint"), addr.String())...)
	return addr.String()
}

func cannotListen(err error, resp *ephemeral.OpenResponse) {
	resp.Diagnostics.AddAttributeError(path.Root("local_port"), "Cannot start forwarding", detail(err))
}

// Close ends a resource's forward. Its login stays, for the resources that are still to come.
func (all *forwards) Close(ctx context.Context, req ephemeral.CloseRequest, resp *ephemeral.CloseResponse) {
	id, diags := req.Private.GetKey(ctx, idKey)
	resp.Diagnostics.Append(diags...)
	all.mu.Lock()
	f := all.byID[string(id)]
	delete(all.byID, string(id))
	all.mu.Unlock()
	if err := f.Close(); err != nil {
		resp.Diagnostics.AddWarning("The forward did not close cleanly", detail(err))
	}
}
