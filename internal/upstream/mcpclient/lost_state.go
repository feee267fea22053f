package mcpclient

import (
	"hash/maphash"
	"sync"

	"toolproxy/internal/config"
	"toolproxy/internal/upstream"
)

// maxVisits is how many callers are remembered at least, and half of the most.
const maxVisits = 100_000

// visits remembers which session last served each caller. However a session came
// to an end, by a crash, idleness, a new credential or a reload, the next has another serial.
type visits struct {
	mu            sync.Mutex
	recent, older map[uint64]uint64
}

var visitSeed = maphash.MakeSeed()

// changed records a visit, and reports whether the one before was to an earlier session.
func (v *visits) changed(serial uint64, upstream, owner, session string) bool {
	key := maphash.Comparable(visitSeed, [...]string{upstream, owner, session})
	v.mu.Lock()
	defer v.mu.Unlock()
	last := max(v.recent[key], v.older[key])
	if v.recent == nil || len(v.recent) >= maxVisits {
		v.recent, v.older = map[uint64]uint64{}, v.recent
	}
	v.recent[key] = max(last, serial)
	return last != 0 && last < serial
}

// LostState returns, once, a notice for the model if a call reached another child
// or session than its caller's last call did. It returns "" for any other request.
func LostState(sent upstream.Request) string {
	r, isMCP := sent.(*request)
	if !isMCP || r.serial.Load() == 0 {
		return ""
	}
	p, in := r.pool, r.input
	changed := func(session string) bool {
		return p.shared.visits.changed(r.serial.Load(), p.config.Name, in.Client.Owner(), session)
	}
	// Each conversation that used the old state is told, and so is the caller's next call in any.
	lost := changed(in.Session)
	if in.Session != "" && p.config.Isolate != config.IsolateSession {
		lost = changed("") || lost
	}
	const gone = "Its state is gone, so set up again whatever you need of it, such as an open page or a sign-in."
	switch {
	case !lost:
		return ""
	case p.hasChild():
		return "This tool's server was restarted before this call. " + gone
	}
	return "The session with this tool's server was restarted before this call. " + gone
}
