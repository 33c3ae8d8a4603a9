package remote

import "time"

// slowestLink is the rate, in bytes a second, below which a link does not count as busy.
const slowestLink = 2 << 10

// Traffic is what tells a busy link from a dead one.
type Traffic struct {
	Received    int64 // all bytes so far
	Data        int64 // those of them that streams have read, where that is known
	AheadOfPing int64 // the bytes that were sent between the last ping that was answered and the one that is not
}

// ExplainsDelay reports whether a ping that was sent waited ago may just be queued behind data. before is
// the Traffic of one period ago. A mere trickle from the server explains nothing: that is a link that is dead one way.
func (t Traffic) ExplainsDelay(before Traffic, period, waited time.Duration) bool {
	heard := t.Received - before.Received
	downloading := float64(heard) >= slowestLink*period.Seconds()
	uploading := float64(t.AheadOfPing) >= slowestLink*waited.Seconds()
	return heard > 0 && (downloading || uploading)
}

// IsBusy is ExplainsDelay for a decision that cuts nothing, and so can be bolder. AheadOfPing may have arrived
// long ago, so an upload counts only while all that is heard is the server's acknowledgements of it.
func (t Traffic) IsBusy(before Traffic, waited time.Duration) bool {
	if t.Data != before.Data {
		t.AheadOfPing = 0
	}
	return t.ExplainsDelay(before, waited, waited)
}
