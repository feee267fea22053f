package repair

import "slices"

const (
	maxSuccesses = 128
	maxStretches = 8
)

// successes tells a call that is new to the session from a repeat.
//
// It remembers only so many calls, so in a longer cycle each would look new every
// time round. Once it is full, it adds up the ids of all the successes between two
// failures, which it calls a stretch. A stretch whose sum it has seen is no progress.
type successes struct {
	calls     fingerprints
	stretches fingerprints
	sum       uint32 // of the current stretch
	looksNew  bool   // the current stretch holds a call that is not in calls
}

// remember records a success, and reports whether the call looks new.
func (s *session) remember(id uint64) bool {
	m := &s.successes
	isNew, full := !m.calls.has(uint32(id)), m.calls.len() >= maxSuccesses
	if isNew {
		m.calls = m.calls.with(uint32(id), maxSuccesses)
	}
	switch {
	case len(s.failing) == 0:
	case full:
		m.sum += uint32(id)
		m.looksNew = m.looksNew || isNew
	case isNew:
		s.progress()
	}
	return isNew
}

// settleProgress ends the current stretch.
func (s *session) settleProgress() {
	m := &s.successes
	if m.looksNew && !m.stretches.has(m.sum) {
		m.stretches = m.stretches.with(m.sum, maxStretches)
		s.progress()
	}
	m.sum, m.looksNew = 0, false
}

func (s *session) progress() {
	for i := range s.failing {
		s.failing[i].sinceProgress, s.failing[i].cycling = 0, false
	}
}

// fingerprints is a set of 24-bit hashes, oldest first, kept as it is stored.
// One new call in 130,000 matches by chance, and then only fails to be progress.
type fingerprints []byte

func (f fingerprints) len() int { return len(f) / 3 }

func (f fingerprints) has(hash uint32) bool {
	for ; len(f) >= 3; f = f[3:] {
		if f[0] == byte(hash) && f[1] == byte(hash>>8) && f[2] == byte(hash>>16) {
			return true
		}
	}
	return false
}

// with returns a copy that holds hash too, in place of the oldest if it is full.
func (f fingerprints) with(hash uint32, limit int) fingerprints {
	if f.len() >= limit {
		f = f[3:]
	}
	return slices.Concat(f, fingerprints{byte(hash), byte(hash >> 8), byte(hash >> 16)})
}
