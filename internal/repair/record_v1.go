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
	c := codec{reading: true, bytes: s.failing[last].tool}
	s.failing = s.failing[:last]
	c.skip(3) // a version, and two fields that timed siblings
	for i := range s.failing {
		const passed, verified = 1, 4
		f, flags := &s.failing[i], c.number(0)
		if f.verified = flags&verified != 0; f.verified {
			f.verifiedStep = c.hash(0)
		}
		if flags&passed == 0 {
			c.skip(3)
		}
	}
	hold := func(id uint64, step uint32, since, until instant) {
		f := s.track(id, step, "")
		f.mayHaveRun, f.verified, f.since, f.until = true, false, since, max(f.until, until)
	}
	for range c.length(0, maxFailing) { // writes that were running, and so may have run
		id, _, step, _, until := c.number(0), c.hash(0), c.hash(0), c.hash(0), c.instant(0)
		hold(id, step, until, until)
	}
	c.repeats(&s.repeats)
	for i := range list(&c, &s.recent, maxFailing) {
		id, trace, step, count, last := c.number(0), c.hash(0), c.hash(0), c.count(0), c.instant(0)
		if since, until := c.instant(0), c.instant(0); until != 0 {
			hold(id, step, since, until)
		}
		s.recent[i] = recentFailure{id: id, trace: trace, count: count, until: last.add(recentWithoutSession)}
	}
	return c.readWhole()
}

func (c *codec) skip(numbers int) {
	for range numbers {
		c.number(0)
	}
}
