package await

import (
	"math/rand/v2"
	"time"
)

// Backoff gives pauses that double from First to Most.
type Backoff struct {
	First, Most time.Duration
	last        time.Duration
}

// Next returns the next pause, with up to a quarter added so that many clients do not return in step.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(b.First, 2*b.last), b.Most)
	return b.last + rand.N(b.last/4+1)
}
