package repair

// A count ends when a step passes without its call. A call that names no step
// is a step of its own, unless it overlaps the failing call.

// noteStep tells the other failing calls that a named step is under way. They may
// still come in that step, so it has passed without them only once another begins.
func (s *session) noteStep(r *request) {
	for i := range s.failing {
		f := &s.failing[i]
		switch {
		case r.step == 0 || f.id == r.id || f.step == r.step || f.passed:
		case f.laterStep == 0:
			f.laterStep = r.step
		case f.laterStep != r.step:
			f.passed, f.laterStep = true, 0
		}
	}
}

// endUnnamedStep tells the other failing calls that a request with no step has ended.
func (s *session) endUnnamedStep(r *request) {
	for i := range s.failing {
		if f := &s.failing[i]; r.step == 0 && f.id != r.id && f.seenAt <= r.began {
			f.passed = true
		}
	}
}
