package stream

import "sync"

// An idle conn holds a small chunk and a busy one large ones. Neither size is a power of two:
// a read that exactly fills its chunk makes the next one wait with a large chunk.
const (
	smallChunk = 1500
	largeChunk = 128<<10 - 64
)

// The pools keep no state that a caller could observe.
var (
	smallChunks = sync.Pool{New: func() any { return &chunk{buf: make([]byte, smallChunk)} }}
	largeChunks = sync.Pool{New: func() any { return &chunk{buf: make([]byte, largeChunk)} }}
)

// A chunk holds the bytes buf[start:end].
type chunk struct {
	buf        []byte
	start, end int
	next       *chunk
}

func poolFor(size int) *sync.Pool {
	if size <= smallChunk {
		return &smallChunks
	}
	return &largeChunks
}

func newChunk(size int) *chunk { return poolFor(size).Get().(*chunk) }

func (c *chunk) bytes() []byte { return c.buf[c.start:c.end] }

// sizeAfter picks the chunk for the next read, given that n bytes came into this one.
func (c *chunk) sizeAfter(n int) int {
	if n == len(c.buf) {
		return largeChunk
	}
	return smallChunk
}

func (c *chunk) release() {
	*c = chunk{buf: c.buf}
	poolFor(len(c.buf)).Put(c)
}

// A queue is the bytes in flight in one direction.
type queue struct {
	head, tail *chunk
	chunks     int
}

// queueChunks bounds a queue: enough to fill one chunk while another is emptied.
const queueChunks = 2

func (q *queue) empty() bool { return q.head == nil }
func (q *queue) full() bool  { return q.chunks >= queueChunks }

func (q *queue) push(c *chunk) {
	if q.head == nil {
		q.head = c
	} else {
		q.tail.next = c
	}
	q.tail = c
	q.chunks++
}

func (q *queue) pop() *chunk {
	c := q.head
	if q.head, c.next = c.next, nil; q.head == nil {
		q.tail = nil
	}
	q.chunks--
	return c
}

// put copies in as much of p as there is room for.
func (q *queue) put(p []byte) (n int) {
	for n < len(p) {
		if q.empty() || q.tail.end == len(q.tail.buf) {
			if q.full() {
				break
			}
			// Once a backlog has begun, a large chunk gathers many small writes into one packet.
			q.push(newChunk(len(p) - n + q.chunks*smallChunk))
		}
		copied := copy(q.tail.buf[q.tail.end:], p[n:])
		q.tail.end += copied
		n += copied
	}
	return n
}

// take moves as much as fits into p.
func (q *queue) take(p []byte) (n int) {
	for n < len(p) && !q.empty() {
		copied := copy(p[n:], q.head.bytes())
		q.skip(copied)
		n += copied
	}
	return n
}

// skip drops n bytes of the first chunk.
func (q *queue) skip(n int) {
	if q.head.start += n; q.head.start == q.head.end {
		q.pop().release()
	}
}

func (q *queue) clear() {
	for !q.empty() {
		q.pop().release()
	}
}
