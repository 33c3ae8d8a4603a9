package pool

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/fault"
	"github.com/sshdial/sshdial/internal/remote"
	"github.com/sshdial/sshdial/internal/stream"
)

// This file has the one rule for whether the bytes written to a conn have arrived.
//
// They have when the server says so: it closes the stream once it has passed them on, or the command exits.
// When it cannot say, since the connection is gone or the command runs on, what counts is the bytes in flight:
// those written since the last that the peer answered. None in flight is no loss. For a command, a few
// are no loss either once the server has answered a later request, since a pipe takes them at once.
//
// The times below only bound the wait. What is still in flight when they run out is reported.
const (
	stuckLimit       = time.Minute     // with no progress, for a closed conn
	closeStuckLimit  = 8 * time.Second // the same while Close waits
	closeSilentLimit = 3 * time.Second // with no byte at all from the server, while Close waits
	closeLimit       = 2 * time.Minute // for all of Close's wait

	// lingerLimit is how long a closed command gets to read its input. Once the server hears of the close,
	// it closes the command's output, and the first thing that the command prints kills it.
	lingerLimit = 5 * time.Second

	// quietWait is how long a command that has been sent much must have printed nothing, before its answer is believed.
	quietWait = time.Second

	// sshd takes in a window of bytes and then passes them on with no sign of progress,
	// so those get as long as a slow reader would need. Giving up can end the connection, and lose them.
	window        = 2 << 20
	slowReader    = 64 << 10 // bytes a second
	slowestReader = 2 << 10  // the same, for a closed conn that Close is not waiting for

	// fitsAnyPipe is what the server can pass on at once, even to a command that is not reading yet.
	fitsAnyPipe = 16 << 10

	tick = 100 * time.Millisecond
)

// ConnOptions describe a conn for NewConn.
type ConnOptions struct {
	Local, Remote net.Addr
	// Stop, which may be nil, ends a command that would outlive its conn. It is called once the conn is closed and flushed.
	Stop func()
}

// NewConn makes a stream on the Lease's connection behave like a socket. The conn takes over the Lease and s,
// and releases them once it is closed and its bytes have arrived. The shutdown closes it.
func (l *Lease) NewConn(s remote.Stream, opts ConnOptions) (*stream.Conn, error) {
	p := l.pool
	p.mu.Lock()
	closed := p.life.Err() != nil
	if !closed {
		_, l.isCommand = s.(remote.Session)
		l.stream = stream.NewOwned(s, opts.Local, opts.Remote, func(conn *stream.Conn) {
			l.finish(&delivery{pool: p, link: l.conn, conn: conn, stream: s}, opts.Stop)
		})
	}
	conn := l.stream
	p.mu.Unlock()
	if closed {
		_ = s.Close()
		l.Release()
		return nil, fault.At(fault.Open, l.conn.Hop().Name, context.Cause(p.life))
	}
	if err := l.conn.Err(); err != nil {
		conn.Break(err) // the Pool may have told the other conns already
	}
	return conn, nil
}

// finish sees a closed conn's bytes delivered, or records that they may not have been.
func (l *Lease) finish(d *delivery, stop func()) {
	defer l.Release()
	cause := d.run(stop)
	_ = d.stream.Close()
	if cause == nil {
		return
	}
	lost := d.mayHaveLost(cause)
	stuck := lost && errors.Is(cause, errStuck)
	d.conn.Abort() // frees what is unsent
	err := fault.At(fault.Open, l.conn.Hop().Name, fmt.Errorf("closed before the last bytes written were known to have arrived: %w", fault.At("", "", cause).Err))

	l.pool.mu.Lock()
	if stuck {
		l.conn.stuck = append(l.conn.stuck, d.stream)
	}
	first := lost && l.conn.dropped == nil
	if first {
		l.conn.dropped = err
	}
	l.pool.mu.Unlock()
	if first || stuck {
		l.pool.cfg.Log.Warn("written bytes may be lost", "host", l.conn.Hop().Name, "error", err)
	}
}

// errStuck ends a wait on a server that is alive. Whether bytes were lost by it is for mayHaveLost to say.
var errStuck = errors.New("the other end had not taken them")

// A delivery is the wait for one closed conn's bytes. One goroutine uses it.
type delivery struct {
	pool   *Pool
	link   remote.Conn
	conn   *stream.Conn
	stream remote.Stream

	// confirmed is set when the server has answered a request that was sent after the conn's last bytes.
	confirmed bool
}

// run returns nil if the server has said that the bytes arrived, or none are owed, and else why it has not.
func (d *delivery) run(stop func()) error {
	if err := d.await(d.conn.Flushed(), 0); err != nil {
		return err
	}
	if stop != nil {
		if err := d.await(await.Go(stop), 0); err != nil {
			return err
		}
	}
	if backlog := d.conn.Backlog(); backlog.NothingOwed || backlog.Sent+backlog.Unsent == 0 {
		return nil
	}
	if command, ok := d.stream.(remote.Session); ok {
		err := d.await(command.Exited(), lingerLimit)
		if _, exited := command.Exit(); exited {
			return nil
		}
		if err != nil && (!errors.Is(err, errStuck) || !d.mayHaveLost(err)) {
			return err
		}
	}
	_ = d.stream.Close()
	if err := d.await(d.stream.Ended(), 0); err != nil {
		return err
	}
	return d.stream.EndErr()
}

// mayHaveLost applies the rule to a delivery that the server has not confirmed, for the reason cause.
func (d *delivery) mayHaveLost(cause error) bool {
	backlog := d.conn.Backlog()
	_, isCommand := d.stream.(remote.Session)
	switch {
	case backlog.NothingOwed:
		return false
	case backlog.Unsent > 0:
		return true
	case isCommand && d.confirmed:
		return backlog.InFlight > fitsAnyPipe
	// A server that answers, and does not close a stream to a target, still holds bytes for it.
	case !isCommand && errors.Is(cause, errStuck):
		return true
	}
	return backlog.InFlight > 0
}

// await returns nil when event is closed, and an error when the wait is given up.
// linger, unless it is 0, takes the place of the usual limit on a wait with no progress.
func (d *delivery) await(event <-chan struct{}, linger time.Duration) error {
	if await.Within(tick, event) {
		return nil
	}
	var (
		w    = progress{began: time.Now()}
		end  = &d.pool.end
		wake = time.NewTicker(tick)
	)
	defer wake.Stop()
	for {
		w.update(d)
		closeCalled := await.IsClosed(end.closeCalled)
		switch {
		case end.abort.Err() != nil:
			return context.Cause(end.abort)
		case linger > 0 && d.pool.life.Err() != nil && w.commandIsIdle(d):
			return errStuck
		case closeCalled && w.silent >= closeSilentLimit, d.pool.life.Err() != nil && w.silent >= stuckLimit:
			return fmt.Errorf("%w: the server was silent for %s", fault.ErrConnectionLost, w.silent.Round(time.Second))
		case w.stuck >= w.patience(closeCalled, linger), closeCalled && time.Since(w.began) >= closeLimit:
			return fmt.Errorf("%w after %s", errStuck, time.Since(w.began).Round(time.Second))
		}
		select {
		case <-event:
			return nil
		case <-end.abort.Done():
		case <-wake.C:
		}
	}
}

// progress follows a delivery, once each tick.
type progress struct {
	began    time.Time
	backlog  stream.Backlog
	received int64
	asked    bool
	answer   <-chan struct{} // of a ping sent after the latest progress; nil if the server cannot be asked

	stuck  time.Duration // since the server has had all that was sent
	silent time.Duration // since the server's last byte, while a ping is unanswered
	quiet  time.Duration // since the peer's last output
}

func (w *progress) update(d *delivery) {
	backlog, received := d.conn.Backlog(), d.link.Traffic().Received
	if w.quiet += tick; backlog.Discarded != w.backlog.Discarded {
		w.quiet = 0
	}
	if w.silent += tick; received != w.received {
		w.silent = 0
	}
	switch {
	case backlog.Sent != w.backlog.Sent && backlog.Unsent > 0:
		w.asked, w.stuck, w.silent = false, 0, 0
	case backlog.Sent != w.backlog.Sent, !w.asked:
		w.asked, w.answer, w.stuck = true, d.link.Ping(), 0
	// While the ping waits behind data on a slow link, the target is not to blame.
	case w.answer == nil || await.IsClosed(w.answer):
		w.stuck, w.silent = w.stuck+tick, 0
		d.confirmed = w.answer != nil && backlog.Unsent == 0
	}
	w.backlog, w.received = backlog, received
}

// commandIsIdle reports whether a command that runs on has all its input, and so need not hold up the shutdown.
func (w *progress) commandIsIdle(d *delivery) bool {
	quiet := w.backlog.Sent <= fitsAnyPipe || w.quiet >= quietWait
	return d.confirmed && quiet && !d.mayHaveLost(errStuck)
}

// patience is how long the delivery may go without progress.
func (w *progress) patience(closeCalled bool, linger time.Duration) time.Duration {
	passingOn := func(bytesPerSecond int64) time.Duration {
		if w.backlog.Unsent > 0 {
			return 0
		}
		return time.Duration(min(w.backlog.Sent, window) * int64(time.Second) / bytesPerSecond)
	}
	switch {
	case linger > 0:
		return linger + passingOn(slowReader)
	case closeCalled:
		return closeStuckLimit + passingOn(slowReader)
	}
	return stuckLimit + passingOn(slowestReader)
}

// AwaitIdle returns nil once no conn has had bytes waiting to be sent for the time idle.
// It fails if some wait and do not move, or are waiting when ctx ends.
func (p *Pool) AwaitIdle(ctx context.Context, idle time.Duration) error {
	var sent int64
	for waiting, moved := time.Now(), time.Now(); ; {
		interrupted := !await.Sleep(ctx, tick)
		var total stream.Backlog
		for _, conn := range p.conns() {
			backlog := conn.Backlog()
			total.Sent, total.Unsent = total.Sent+backlog.Sent, total.Unsent+backlog.Unsent
		}
		if total.Sent != sent {
			sent, moved = total.Sent, time.Now()
		}
		switch {
		case total.Unsent > 0 && (interrupted || time.Since(moved) > closeStuckLimit):
			return errStuck
		case total.Unsent > 0:
			waiting = time.Now()
		case interrupted, time.Since(waiting) > idle:
			return nil
		}
	}
}
