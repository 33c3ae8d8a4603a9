//go:build unix

package openssh

import (
	"fmt"
	"strings"
	"time"
)

// logWait bounds the wait for lines that ssh wrote before it connected to a listener.
const logWait = 10 * time.Second

// An arrival is what only ssh's log tells of a forwarded client.
type arrival struct {
	host  string
	port  uint32
	path  string        // of the listener that ssh connected to
	freed chan struct{} // closed when ssh has freed its channel; nil if that cannot be known
}

// arrivals pairs the log with the listeners' sockets. ssh logs each client before it connects for the next.
type arrivals struct {
	current arrival                  // the one whose lines are being read
	waiting map[string][]arrival     // for each listener, those that have not been taken
	open    map[string]chan struct{} // their freed, by ssh's name for the channel
	grown   chan struct{}            // closed when one is added; nil while nobody waits
	blind   bool                     // this ssh does not log as expected
}

// Note takes a line of ssh's log.
func (p *Proxy) Note(line string) {
	source, text, _ := strings.Cut(strings.TrimPrefix(line, "debug1: "), ": ")
	p.mu.Lock()
	defer p.mu.Unlock()
	a := &p.arrivals
	isChannel := strings.HasPrefix(source, "channel ")
	switch {
	case isChannel && strings.HasPrefix(text, "free: ") && a.open[source] != nil:
		close(a.open[source])
		delete(a.open, source)
	case a.blind:
	case strings.HasPrefix(source, "client_request_forwarded_"):
		a.current = arrival{}
		_, origin, _ := strings.Cut(text, ", originator ")
		_, _ = fmt.Sscanf(origin, "%s port %d", &a.current.host, &a.current.port) // a Unix socket's client has none
	case source == "connect_next" && strings.Contains(text, "in progress"):
		_, rest, _ := strings.Cut(text, "host ")
		a.current.path, _, _ = strings.Cut(rest, " ")
	case isChannel && strings.HasPrefix(text, "new ") && a.current.path != "":
		a.add(source)
	}
}

func (a *arrivals) add(channel string) {
	if a.open == nil {
		a.waiting, a.open = map[string][]arrival{}, map[string]chan struct{}{}
	}
	a.current.freed = make(chan struct{})
	a.open[channel] = a.current.freed
	a.waiting[a.current.path] = append(a.waiting[a.current.path], a.current)
	a.current = arrival{}
	if a.grown != nil {
		close(a.grown)
		a.grown = nil
	}
}

// takeArrival returns what is known of the client that a listener has just accepted.
func (p *Proxy) takeArrival(path string) arrival {
	a := &p.arrivals
	p.mu.Lock()
	defer p.mu.Unlock()
	for limit := time.After(logWait); !a.blind; {
		if waiting := a.waiting[path]; len(waiting) > 0 {
			a.waiting[path] = waiting[1:]
			return waiting[0]
		}
		if a.grown == nil {
			a.grown = make(chan struct{})
		}
		grown, gaveUp := a.grown, true
		p.mu.Unlock()
		select {
		case <-grown:
			gaveUp = false
		case <-limit:
		case <-p.master.Done():
		}
		p.mu.Lock()
		a.blind = a.blind || gaveUp
	}
	return arrival{}
}
