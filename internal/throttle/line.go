package throttle

import (
	"context"
	"sync"
	"time"
)

const (
	// maxPause is the longest that one throttled retry holds up the others.
	maxPause = time.Second
	// placeLife is how long an attempt fills a place in the window, so that one
	// that is slow or hangs does not hold up the line.
	placeLife = time.Second
	// MaxLineWait is the longest that a call stands in lines, in all.
	MaxLineWait = 45 * time.Second
)

// LineID names a line. Throttled calls stand in that of their upstream, or of
// their own credential. Calls that have timed out stand in that of their tool.
type LineID struct{ Owner, Tool string }

// Lines let calls that have failed go on through a window. That starts at one,
// widens as they are answered, and halves when one fails in the same way again.
// A line exists only while it is in use. The zero value is ready to use.
type Lines struct {
	mu    sync.Mutex
	lines map[LineID]*line
}

type line struct {
	queue
	users       int // guarded by the Lines' lock
	window      float64
	running     int
	pausedUntil time.Time
	round       round
	// fitted estimates the upstream's limit: the answers in the last round that was throttled.
	fitted int
}

// round is the time from one pause to the next.
type round struct {
	began             time.Time
	started, answered int
	metLimit          bool
}

// Place is one attempt's part of a window. The methods of a nil Place do nothing.
type Place struct {
	lines  *Lines
	id     LineID
	line   *line
	expiry *time.Timer
}

// Enter waits for a place. Calls with the fewest attempts go first. Unless it is
// refused, the caller must call Leave.
func (ls *Lines) Enter(ctx context.Context, id LineID, ticket Ticket, attempts int) (*Place, *Refusal) {
	p := &Place{lines: ls, id: id, line: ls.use(id)}
	l := p.line
	l.mu.Lock()
	w, refusal := l.join(ticket, min(attempts, ranks-1), busyWait)
	l.admitWaiters()
	l.mu.Unlock()
	if refusal == nil {
		refusal = l.await(ctx, w)
	}
	if refusal != nil {
		ls.release(id)
		return nil, refusal
	}
	p.expiry = time.AfterFunc(placeLife, l.vacate)
	return p, nil
}

func (ls *Lines) use(id LineID) *line {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.lines[id] == nil {
		if ls.lines == nil {
			ls.lines = map[LineID]*line{}
		}
		ls.lines[id] = &line{window: 1}
	}
	ls.lines[id].users++
	return ls.lines[id]
}

func (ls *Lines) release(id LineID) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.lines[id].users--; ls.lines[id].users == 0 {
		delete(ls.lines, id)
	}
}

// Widen takes in an answer. A whole window of them adds one place.
func (p *Place) Widen() {
	if p == nil {
		return
	}
	p.line.mu.Lock()
	defer p.line.mu.Unlock()
	p.line.window += 1 / p.line.window
	p.line.round.answered++
}

// Narrow halves the window, and pauses the line.
func (p *Place) Narrow(pause time.Duration) {
	if p == nil {
		return
	}
	l := p.lines.use(p.id) // so that the line outlasts its pause
	time.AfterFunc(2*maxPause, func() { p.lines.release(p.id) })
	l.mu.Lock()
	defer l.mu.Unlock()
	l.window, l.round.metLimit = max(1, l.window/2), l.round.metLimit || pause > 0
	if until := time.Now().Add(min(pause, maxPause)); until.After(l.pausedUntil) {
		l.pausedUntil = until
	}
}

// Leave gives the place back.
func (p *Place) Leave() {
	if p == nil {
		return
	}
	if p.expiry.Stop() {
		p.line.vacate()
	}
	p.lines.release(p.id)
}

func (l *line) vacate() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running--
	l.admitWaiters()
}

func (l *line) admitWaiters() {
	for l.size() > 0 && l.running < int(l.window) && time.Until(l.pausedUntil) <= 0 {
		if l.pausedUntil.After(l.round.began) {
			l.beginRound()
		}
		// A third attempt may be a call's last, so while only those wait, a round uses half of the limit.
		if l.fitted > 0 && 2*l.round.started >= l.fitted && l.size() == l.ranks[ranks-1].size {
			l.pausedUntil = time.Now().Add(maxPause)
			break
		}
		l.round.started++
		l.running++
		l.admitNext()
	}
	if pause := time.Until(l.pausedUntil); pause > 0 {
		l.wakeIn(pause, l.admitWaiters)
	}
}

func (l *line) beginRound() {
	if l.round.metLimit {
		l.fitted = l.round.answered
	}
	l.round = round{began: time.Now()}
}

// InUse reports whether any call is in the line.
func (ls *Lines) InUse(id LineID) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.lines[id] != nil
}

// LinesStatus is the lines of an upstream now.
type LinesStatus struct {
	Waiting int
	// Throttled are the tools of the calls that wait in the upstream's own line.
	Throttled map[string]bool
	// Windows are those of the overloaded tools.
	Windows map[string]int
}

// Status returns the lines now.
func (ls *Lines) Status() LinesStatus {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	status := LinesStatus{Throttled: map[string]bool{}, Windows: map[string]int{}}
	for id, l := range ls.lines {
		l.mu.Lock()
		status.Waiting += l.size()
		if id.Tool != "" {
			status.Windows[id.Tool] = int(l.window)
		} else if id.Owner == "" {
			for _, w := range l.waiters() {
				status.Throttled[w.Flow.Tool] = true
			}
		}
		l.mu.Unlock()
	}
	return status
}
