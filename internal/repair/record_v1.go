package repair

// upgradeVersion1 completes a session that was read from a record of version 1,
// and reports whether the record was whole. The second release kept further
// fields there, as the tool name of a last failing call whose id is 0.
func upgradeVersion1(s *session) bool {
	last := len(s.failing) - 1
	if last < 0 || s.failing[last].id != 0 {
		for i := range s.failing {
			f := &s.failing[i] // the first release took any later step for a check
			f.verified, f.verifiedStep = f.passed || f.laterStep != 0, f.laterStep
		}
		return len(s.failing) <= maxFailing
	}
	r := reader{rest: s.failing[last].tool}
	s.failing = s.failing[:last]
	r.skip(3) // a version, and two fields that timed siblings
	for i := range s.failing {
		const passed, verified = 1, 4
		f, flags := &s.failing[i], r.number()
		if f.verified = flags&verified != 0; f.verified {
			f.verifiedStep = r.hash()
		}
		if flags&passed == 0 {
			r.skip(3)
		}
	}
	hold := func(id uint64, step uint32, since, until instant) {
		f := s.track(&request{id: id, step: step})
		f.mayHaveRun, f.verified, f.since, f.until = true, false, since, max(f.until, until)
	}
	for range r.length(maxFailing) { // writes that were running, and so may have run
		id, _, step, _, until := r.number(), r.hash(), r.hash(), r.hash(), r.instant()
		hold(id, step, until, until)
	}
	r.repeats(&s.repeats)
	s.recent = readList(&r, maxFailing, func() recentFailure {
		id, trace, step, count, last := r.number(), r.hash(), r.hash(), int(r.number()), r.instant()
		if since, until := r.instant(), r.instant(); until != 0 {
			hold(id, step, since, until)
		}
		return recentFailure{id: id, trace: trace, count: count, until: last.add(recentWithoutSession)}
	})
	return r.readWhole()
}

func (r *reader) skip(numbers int) {
	for range numbers {
		r.number()
	}
}
