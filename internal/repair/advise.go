package repair

import (
	"fmt"
	"slices"
	"time"
)

// Under Advise the proxy sees only part of a conversation, so it cannot tell steps
// or progress. It counts a call's like failures by time alone.

// A failure is remembered this long after its last repeat. With no session the
// time is short, as one record then holds all of a client's conversations.
const (
	recentInSession      = 15 * time.Minute
	recentWithoutSession = 2 * time.Minute
)

// recentFailure counts one call's like failures in one trace, or in none.
type recentFailure struct {
	id     uint64
	digest uint32 // zero matches any
	trace  uint32
	count  int
	until  instant
}

func (f *recentFailure) isLike(id uint64, digest uint32) bool {
	return f.id == id && (f.digest == digest || f.digest == 0)
}

// countRecent adds a failure, unless it is a copy of the last, and returns how
// many like it there have been.
func (s *session) countRecent(r *request, digest uint32, isCopy bool, now instant) int {
	s.prune(now)
	entry := recentFailure{id: r.id, digest: digest, trace: r.trace, count: 1, until: now.add(recentInSession)}
	if r.scope == noSession {
		entry.until = now.add(recentWithoutSession)
	}
	if i := slices.IndexFunc(s.recent, func(f recentFailure) bool { return f.isLike(r.id, digest) && f.trace == r.trace }); i >= 0 {
		entry.count = s.recent[i].count
		if !isCopy {
			entry.count++
		}
		s.recent = slices.Delete(s.recent, i, i+1)
	}
	// A trace with several of these failures is a conversation, and keeps them to
	// itself. One with a single failure may be from a framework that starts a
	// trace for each call.
	failures := entry.count
	for _, f := range s.recent {
		if f.isLike(r.id, digest) && f.count == 1 && entry.count == 1 {
			failures++
		}
	}
	s.recent = appendBounded(s.recent, entry, maxFailing)
	return failures
}

// forgetRecent ends a call's counts, and reports whether it had any.
func (s *session) forgetRecent(id uint64) bool {
	before := len(s.recent)
	s.recent = slices.DeleteFunc(s.recent, func(f recentFailure) bool { return f.id == id })
	return len(s.recent) < before
}

func adviceToAsk(failures int, p *Policy) string {
	if failures < p.MaxRetries {
		return ""
	}
	return fmt.Sprintf("The same call has now failed %s. If you have been repeating it and nothing has changed, stop and ask the user how to go on.", times(failures))
}

func times(n int) string {
	if n == 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", n)
}
