package repair

import (
	"fmt"
	"slices"
)

const (
	maxStreaks = 8
	// The repeat on which the model is first told.
	adviseOnWrite = 3
	adviseOnOther = 4
	// mostRepeats ends a count, so that a long poll does not rewrite its session each time.
	mostRepeats = 50
)

// repeats finds loops that get advice and never a refusal, since the next call
// may yet work: a job ends, a file appears, the next id exists.
type repeats struct {
	results      streaks // by call: equal results, since anything new happened
	callFailures streaks // by call: equal failures, since anything was changed
	toolFailures streaks // by tool: equal failures, since the tool last worked
}

// afterSuccess returns the advice for a call that worked, if there is any.
func (p *repeats) afterSuccess(r *request, digest uint32, isNew bool) string {
	call, isWrite := uint32(r.id), r.isWrite()
	p.toolFailures.end(shortHash(r.tool))
	p.callFailures.end(call)
	if isWrite || r.effect == "" && isNew {
		p.callFailures = nil
	}
	if isWrite {
		digest = 1 // each result has a new id or time, so results are not compared
	}
	if earlier := p.results.find(call); isNew || earlier != nil && earlier.digest != digest {
		p.results = nil
	}
	if digest == 0 || r.policy.MaxRetries == 0 {
		return ""
	}
	run := p.results.extend(call, digest)
	run.count = min(run.count+1, mostRepeats)
	switch {
	case isWrite && run.count >= adviseOnWrite:
		return "The same write has now been sent " + run.howOften() + ". Send it again only if you mean to repeat it."
	case run.count < adviseOnOther:
		return ""
	case r.effect == "" && r.scope == connection:
		return "" // it may be a key press, whose effect shows only through another server
	default:
		return "The same call has now given the same result " + run.howOften() + ". Unless you are waiting for it to change, use this result or try something else."
	}
}

// afterFailure returns the advice for a counted failure, if there is any.
func (p *repeats) afterFailure(r *request, digest uint32, isNew bool, inARow int) string {
	if isNew {
		p.results = nil
	}
	call := uint32(r.id)
	ofCall, ofTool := p.callFailures.extend(call, digest), p.toolFailures.extend(shortHash(r.tool), digest)
	ofCall.count++
	reworded := ofTool.count == 0 || ofTool.lastCall != call
	if reworded {
		ofTool.count, ofTool.lastCall = ofTool.count+1, call
	}
	switch {
	case r.scope != namedSession:
		return "" // calls that the proxy does not see could make either notice untrue
	case reworded && ofTool.count >= adviseOnOther:
		return fmt.Sprintf("This tool has now failed in the same way %d times, whatever its arguments. Unless those were separate requests, take another approach or ask the user.", ofTool.count)
	case ofCall.count >= adviseOnOther && ofCall.count > inARow:
		return fmt.Sprintf("This call has now failed in the same way %d times, and nothing in between could change that. Unless you are waiting for something, take another approach or ask the user.", ofCall.count)
	default:
		return ""
	}
}

// streak counts how often one call or tool has ended with one digest.
type streak struct {
	key, digest uint32
	count       int
	lastCall    uint32 // only for a tool
}

func (s *streak) howOften() string {
	if s.count >= mostRepeats {
		return times(s.count) + " or more"
	}
	return times(s.count)
}

// streaks has the one that was last extended at its end.
type streaks []streak

func (s streaks) find(key uint32) *streak {
	if i := slices.IndexFunc(s, func(run streak) bool { return run.key == key }); i >= 0 {
		return &s[i]
	}
	return nil
}

func (s *streaks) end(key uint32) {
	*s = slices.DeleteFunc(*s, func(run streak) bool { return run.key == key })
}

// extend returns the key's streak, which starts afresh if the digest has changed.
func (s *streaks) extend(key, digest uint32) *streak {
	run := streak{key: key, digest: digest}
	if earlier := s.find(key); earlier != nil && earlier.digest == digest {
		run = *earlier
	}
	s.end(key)
	*s = appendBounded(*s, run, maxStreaks)
	return &(*s)[len(*s)-1]
}
