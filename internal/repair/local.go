package repair

import (
	"cmp"
	"context"
	"slices"
)

// maxChecked bounds the checks that wait for a report, since some never get one.
const maxChecked = 32

// checked stands in for the Ticket of a local tool's call, whose report is a
// request of its own and may reach another replica.
type checked struct {
	id     uint32 // a chance match only mistakes when a call began
	copies int
	// began is the tick of the latest copy's check. Were it the earliest, a
	// check that is never reported would make later calls look like its copies.
	began uint64
}

// CheckLocal decides whether the agent may run a tool of its own.
func (s *Sessions) CheckLocal(ctx context.Context, call Call) Decision {
	if call.Session.Session == "" {
		return Decision{}
	}
	return s.apply(ctx, call.Session, func(state *session, now instant) Decision {
		return state.checkLocal(call.request(), now)
	})
}

// ReportLocal records how such a call ended. It needs no check before it.
func (s *Sessions) ReportLocal(ctx context.Context, call Call, result Result) Decision {
	if call.Session.Session == "" {
		return withoutSession(call.Policy, result)
	}
	return s.apply(ctx, call.Session, func(state *session, now instant) Decision {
		return state.reportLocal(call.request(), result, now)
	})
}

// EndStep marks the end of a step. From then on, the session's local calls that
// name no step belong to the one that the next EndStep ends.
func (s *Sessions) EndStep(ctx context.Context, id SessionID) {
	if id.Session == "" {
		return
	}
	s.apply(ctx, id, func(state *session, _ instant) Decision {
		state.endStep()
		return Decision{}
	})
}

func (s *session) checkLocal(r request, now instant) Decision {
	r.step = cmp.Or(r.step, s.step)
	d := s.begin(&r, now)
	if d.refused {
		return d
	}
	entry := checked{id: uint32(r.id), copies: 1, began: r.began}
	if i := s.findChecked(r.id); i >= 0 {
		entry.copies += s.checked[i].copies
		s.checked = slices.Delete(s.checked, i, i+1)
	}
	s.checked = appendBounded(s.checked, entry, maxChecked)
	return d
}

func (s *session) reportLocal(r request, result Result, now instant) Decision {
	r.step = cmp.Or(r.step, s.step)
	if i := s.findChecked(r.id); i >= 0 {
		r.began = s.checked[i].began
		if s.checked[i].copies--; s.checked[i].copies <= 0 {
			s.checked = slices.Delete(s.checked, i, i+1)
		}
		return s.finish(&r, result, now)
	}
	if d := s.begin(&r, now); d.refused && result.Status != Succeeded {
		d.refused = false // it ran all the same, so its failure keeps its type
		return d
	}
	return s.finish(&r, result, now)
}

func (s *session) findChecked(id uint64) int {
	return slices.IndexFunc(s.checked, func(c checked) bool { return c.id == uint32(id) })
}

func (s *session) endStep() {
	for i := range s.failing {
		f := &s.failing[i]
		f.passed = f.passed || f.step != s.step
		f.running = false
	}
	s.step++
	s.checked = nil
}
