package sshconn

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sshdial/sshdial/internal/await"
	"github.com/sshdial/sshdial/internal/stream"
)

const (
	// hangUpDelay is how long after the last bytes x/crypto hears that the socket has ended. It then ends
	// every channel alike, so the ends that the server really sent must have been noticed by then.
	hangUpDelay = 200 * time.Millisecond

	// lastWordsWait is how long reading goes on after a write has failed, since the server may have said why.
	lastWordsWait = time.Second
)

// Transport is the byte stream under one SSH connection. It knows what x/crypto does not tell: the first error,
// the server's opening words, whether anything is still arriving, and whether x/crypto is still reading.
type Transport struct {
	net.Conn
	process  *stream.Process // a ProxyCommand, or nil
	quickAck func()          // nil where there is no such thing
	rekey    *rekeyGate      // nil unless this side starts key exchanges; set before the handshake

	// Only the goroutine that is in Read uses these.
	ahead    readAhead
	caughtUp bool // the last read emptied the socket
	lastRead time.Time

	received, written atomic.Int64
	channels          atomic.Int64 // those that are opening, or whose end is not known yet
	failure           atomic.Pointer[error]
	closed            chan struct{} // closed by Close, which x/crypto also calls once it has stopped reading
	closeOnce         sync.Once

	writing sync.Mutex // held during a write to the socket

	readerMu  sync.Mutex    // guards the two fields below
	reading   bool          // x/crypto is inside Read
	readAgain chan struct{} // closed at the next Read; nil while nobody waits for that

	recording atomic.Bool
	openingMu sync.Mutex // guards opening
	opening   []byte
}

// NewTransport takes over conn, and the program behind it unless that is nil. Its owner must call Release, or pass it to New.
func NewTransport(conn net.Conn, process *stream.Process) *Transport {
	t := &Transport{Conn: conn, process: process, quickAck: tune(conn), closed: make(chan struct{})}
	t.recording.Store(true)
	return t
}

func (t *Transport) Read(p []byte) (int, error) {
	t.setReading(true)
	defer t.setReading(false)
	n, err := t.ahead.read(p, t.receive)
	if err != nil {
		t.delayHangUp()
	}
	return n, err
}

func (t *Transport) receive(p []byte) (int, error) {
	// The acknowledgement waits until now, so that it does not hold up the bytes that it is for.
	if t.caughtUp && t.quickAck != nil {
		t.quickAck()
	}
	n, err := t.Conn.Read(p)
	t.caughtUp = n < len(p)
	if n > 0 {
		t.lastRead = time.Now()
		t.received.Add(int64(n))
		t.recordOpening(p[:n])
	}
	if err != nil {
		t.fail(err)
	}
	return n, err
}

// delayHangUp lets the channels collect ends that came just before the socket's.
func (t *Transport) delayHangUp() {
	for t.channels.Load() > 0 && !await.IsClosed(t.closed) && time.Since(t.lastRead) < hangUpDelay {
		time.Sleep(2 * time.Millisecond)
	}
}

func (t *Transport) setReading(reading bool) {
	t.readerMu.Lock()
	defer t.readerMu.Unlock()
	t.reading = reading
	if reading && t.readAgain != nil {
		close(t.readAgain)
		t.readAgain = nil
	}
}

// readsOn reports whether x/crypto reads the socket at some moment from now on, and false once dead is closed.
// It never reads again after a bad packet, a disconnect message or a read error, so true rules those out.
func (t *Transport) readsOn(dead <-chan struct{}) bool {
	t.readerMu.Lock()
	if t.reading {
		t.readerMu.Unlock()
		return !await.IsClosed(t.closed)
	}
	if t.readAgain == nil {
		t.readAgain = make(chan struct{})
	}
	again := t.readAgain
	t.readerMu.Unlock()
	select {
	case <-again:
	case <-dead:
	}
	return await.IsClosed(again) && !await.IsClosed(t.closed)
}

func (t *Transport) Write(p []byte) (int, error) {
	t.rekey.noteWrite()
	t.writing.Lock()
	n, err := t.Conn.Write(p)
	t.writing.Unlock()
	t.written.Add(int64(n))
	if err != nil && t.fail(err) {
		time.AfterFunc(lastWordsWait, func() { _ = t.Close() })
	}
	return n, err
}

// awaitWrite returns once the write in progress, if there is one, has ended.
func (t *Transport) awaitWrite() {
	t.writing.Lock()
	defer t.writing.Unlock()
}

// Close works at once and locally, also over a jump host that has died.
func (t *Transport) Close() error {
	t.fail(net.ErrClosed)
	t.closeOnce.Do(func() { close(t.closed) })
	if conn, ok := t.Conn.(*stream.Conn); ok {
		conn.Abort()
		return nil
	}
	return t.Conn.Close()
}

// Release closes the Transport and waits for its ProxyCommand to be gone.
func (t *Transport) Release() {
	_ = t.Close()
	if t.process != nil {
		t.process.Stop()
	}
}

// fail records err and reports true, unless there was an earlier failure.
func (t *Transport) fail(err error) bool { return t.failure.CompareAndSwap(nil, &err) }

// Err returns the first failure. It is net.ErrClosed when this side gave up first.
func (t *Transport) Err() error {
	if err := t.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// SettledErr is Err, once x/crypto has judged what it has read. A bad packet reaches x/crypto's caller first, and
// the Transport a moment later.
func (t *Transport) SettledErr() error {
	t.readsOn(t.closed)
	return t.Err()
}

// Written counts the bytes sent so far.
func (t *Transport) Written() int64 { return t.written.Load() }

// HasProxy reports whether a ProxyCommand carries the bytes.
func (t *Transport) HasProxy() bool { return t.process != nil }
