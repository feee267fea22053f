package repair

import (
	"cmp"
	"slices"
	"time"

	"toolproxy/internal/tool"
)

// maxFailing bounds a session's failing calls. It is the size of a full batch.
const maxFailing = 128

// instant is a time in Unix milliseconds.
type instant int64

func (i instant) add(d time.Duration) instant { return i + instant(d.Milliseconds()) }

// session is all that the policy knows of one conversation. Its methods are
// pure state changes: they read no clock and touch no store.
type session struct {
	// tick orders the events of failing calls. Unlike a time, it tells what
	// overlapped even when replicas' clocks disagree.
	tick uint64
	// step numbers the current step of a runtime that announces the end of each
	// one, and is zero for any other.
	step      uint32
	successes successes
	failing   []failing // in the order of their latest failures
	checked   []checked
	repeats   repeats
	recent    []recentFailure
	writes    []endedWrite // the latest last
}

// begin decides whether a call may run.
func (s *session) begin(r *request, now instant) Decision {
	if r.policy.MaxRetries == 0 {
		s.forget(r.id) // a reload may have turned the policy off
	}
	s.noteStep(r)
	r.began = s.tick
	f := s.find(r.id)
	if f == nil {
		return Decision{}
	}
	s.settleProgress()
	f.arrive(r.step, s.advance(now), now)
	if f.admit(r, now) {
		return Decision{}
	}
	s.endUnnamedStep(r)
	d := f.refuse(r)
	if r.advises() {
		const refusalDigest = 1
		d.advice = adviceToAsk(s.countRecent(r, refusalDigest, false, now), r.policy)
	}
	return d
}

// finish records how a call ended.
func (s *session) finish(r *request, result Result, now instant) Decision {
	s.endUnnamedStep(r)
	if result == Uncounted {
		if f := s.find(r.id); f != nil {
			f.withdraw(r, s.advance(now), now)
		}
		return Decision{}
	}
	if r.effect != tool.Read && r.scope != noSession && !result.NotRun && !result.Cached {
		s.noteWrite(r.id, now)
	}
	switch {
	case result.Status == Succeeded:
		return s.succeed(r, result)
	case r.policy.MaxRetries == 0:
		return Decision{}
	default:
		return s.fail(r, result, now)
	}
}

func (s *session) succeed(r *request, result Result) Decision {
	f := s.find(r.id)
	d := Decision{recovered: s.forgetRecent(r.id) || f != nil && f.inARow+f.sinceProgress > 0}
	s.forget(r.id)
	s.noteCheck(r, result)
	if r.scope != noSession {
		// A tool that works after it has failed has had its arguments corrected.
		d.recovered = d.recovered || s.repeats.toolFailures.find(shortHash(r.tool)) != nil
		d.advice = s.repeats.afterSuccess(r, result.Digest, s.remember(r.id))
	} else if !r.advises() {
		s.remember(r.id)
	}
	return d
}

func (s *session) fail(r *request, result Result, now instant) Decision {
	s.settleProgress()
	isNew := s.find(r.id) == nil
	f := s.track(r.id, r.step, r.tool)
	isCopy := f.isCopy(r)
	d := f.fail(r, result.Status == MayHaveRun && r.mayBeHeld, s.advance(now), now)
	switch {
	case d.state == tool.RepairAborted:
		s.repeats.callFailures.end(uint32(r.id)) // the abort says more than advice would
	case !isCopy && r.scope != noSession:
		d.advice = s.repeats.afterFailure(r, result.Digest, isNew, f.inARow)
	}
	if !r.advises() {
		return d
	}
	d.failures = s.countRecent(r, result.Digest, isCopy, now)
	toAsk := adviceToAsk(d.failures, r.policy)
	d.advice, d.noted = cmp.Or(toAsk, d.advice), d.noted && toAsk == "" && r.scope == namedSession
	if r.scope == noSession && d.state == tool.RepairRetry {
		d.state = tool.RepairNoSession
	}
	return d
}

// advance returns the next tick.
func (s *session) advance(now instant) uint64 {
	if s.tick == 0 {
		// Starting from the clock keeps ticks rising when a session is cleared
		// under running calls.
		s.tick = uint64(now) * 1000
	}
	s.tick++
	return s.tick
}

func (s *session) find(id uint64) *failing {
	for i := range s.failing {
		if s.failing[i].id == id {
			return &s.failing[i]
		}
	}
	return nil
}

// forget drops a call's counts and blocks.
func (s *session) forget(id uint64) {
	s.failing = slices.DeleteFunc(s.failing, func(f failing) bool { return f.id == id })
}

// track moves the entry of a call that has just failed to the end, or makes one there.
func (s *session) track(id uint64, step uint32, toolName string) *failing {
	entry := failing{id: id, step: step, tool: []byte(shortName(toolName))}
	if f := s.find(id); f != nil {
		entry = *f
		s.forget(id)
	}
	if len(s.failing) >= maxFailing {
		// The oldest count goes before any block. Only the older half is searched,
		// or old blocks would leave new calls no room to be counted.
		victim := max(0, slices.IndexFunc(s.failing[:maxFailing/2], func(f failing) bool { return !f.blocked() }))
		s.failing = slices.Delete(s.failing, victim, victim+1)
	}
	s.failing = append(s.failing, entry)
	return &s.failing[len(s.failing)-1]
}

// appendBounded appends an item to a list, and drops the oldest if there are then more than limit.
func appendBounded[List ~[]Item, Item any](list List, item Item, limit int) List {
	return append(list[max(0, len(list)+1-limit):], item)
}

// prune drops what no rule needs any longer.
func (s *session) prune(now instant) {
	s.failing = slices.DeleteFunc(s.failing, func(f failing) bool {
		return f.passed && f.sinceProgress == 0 && !f.running && (!f.mayHaveRun || now >= f.until)
	})
	s.recent = slices.DeleteFunc(s.recent, func(f recentFailure) bool { return now >= f.until })
}
