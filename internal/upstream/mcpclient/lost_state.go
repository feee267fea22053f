package mcpclient

import (
	"hash/maphash"

	"toolproxy/internal/config"
	"toolproxy/internal/upstream"
)

// maxVisits bounds the callers whose last session is remembered.
const maxVisits = 200_000

var visitSeed = maphash.MakeSeed()

// LostState returns, once, a notice for the model if a call reached a later session
// than its caller's last call did. That covers a crash, idleness, a new credential
// and a reload alike. It returns "" for any other request.
func LostState(sent upstream.Request) string {
	r, isMCP := sent.(*request)
	if !isMCP || r.serial.Load() == 0 {
		return ""
	}
	p, in, serial := r.pool, r.input, r.serial.Load()
	changed := func(conversation string) bool {
		caller := maphash.Comparable(visitSeed, [...]string{p.config.Name, in.Client.Owner(), conversation})
		last := p.shared.visits.Update(caller, maxVisits, func(last uint64) uint64 { return max(last, serial) })
		return last != 0 && last < serial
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
