// Package breaker stops calls that are sure to fail, and finds out soon when they
// no longer are. An upstream has one circuit for all its calls, and one for each tool.
package breaker

import (
	"context"
	"maps"
	"sync"
	"time"
)

// recent is how long an answer shows that a tool works.
const recent = time.Minute

// Settings say when a circuit opens, and how far apart its probes are.
type Settings struct {
	FailureThreshold int
	// ThresholdSet keeps the threshold from growing with the usual run of failures.
	ThresholdSet bool
	ResetTimeout time.Duration
}

// Call is a call that asks to be sent.
type Call struct {
	Tool   string
	Traits Traits
	// Retry says that the call has failed before.
	Retry bool
	// WaitUntil is the longest that it may wait at an open circuit. Zero does not wait.
	WaitUntil time.Time
	// MaxWaiting bounds the calls that wait at one circuit.
	MaxWaiting int
}

// Refusal says which circuit is open, and when to come back.
type Refusal struct {
	Tool       string // empty for the upstream's circuit
	RetryAfter time.Duration
}

// Breaker is the circuits of one upstream. It is safe for concurrent use.
type Breaker struct {
	changed func(tool string, to State)

	mu       sync.Mutex
	settings Settings
	upstream *circuit
	tools    map[string]*circuit
	sweptAt  time.Time
	// onlyFailing is the tool of every failure since the last answer, or empty.
	onlyFailing string
}

// New returns a closed breaker. Changed hears when an outage begins and ends, and
// must not call the Breaker. Its tool is empty for the upstream's circuit.
func New(settings Settings, changed func(tool string, to State)) *Breaker {
	b := &Breaker{changed: changed, settings: settings, tools: map[string]*circuit{}}
	b.upstream = newCircuit(b, "")
	return b
}

// Permit lets one call through, with its retries. The zero Permit lets nothing through.
type Permit struct {
	breaker        *Breaker
	call           Call
	upstream, tool pass
	// MetOpen says that one of its circuits was open when the call came.
	MetOpen bool
	// Outlasted says that a probe failed while the call waited, so it would have failed too.
	Outlasted bool
}

// Allow asks to send a call. At an open circuit it may wait, for the circuit to
// close or for its own turn to probe.
func (b *Breaker) Allow(ctx context.Context, call Call) (Permit, *Refusal) {
	b.mu.Lock()
	defer b.mu.Unlock()
	arrived := time.Now()
	p := Permit{breaker: b, call: call, upstream: pass{circuit: b.upstream}, tool: pass{circuit: b.circuitOf(call.Tool, arrived)}}
	p.MetOpen = p.openCircuit() != nil
	var refusal *Refusal
	if p.upstream, refusal = b.upstream.enter(ctx, call, arrived); refusal != nil {
		return Permit{}, refusal
	}
	if b.upstream.outage == nil { // a probe of the upstream skips its tool's circuit
		if p.tool, refusal = p.tool.circuit.enter(ctx, call, arrived); refusal != nil {
			return Permit{}, refusal
		}
	}
	p.Outlasted = b.upstream.failedProbe.After(arrived) || p.tool.circuit.failedProbe.After(arrived)
	return p, nil
}

func (b *Breaker) circuitOf(tool string, now time.Time) *circuit {
	c := b.tools[tool]
	if c == nil {
		b.sweep()
		c = newCircuit(b, tool)
		b.tools[tool] = c
	}
	c.usedAt = now
	return c
}

// sweep forgets the tools that nobody calls, which may be gone from the catalog.
func (b *Breaker) sweep() {
	if time.Since(b.sweptAt) > recent {
		b.sweptAt = time.Now()
		maps.DeleteFunc(b.tools, func(_ string, c *circuit) bool { return time.Since(c.usedAt) > 2*recent+b.settings.ResetTimeout })
	}
}

// Probe reports whether the call tests an open circuit. It may make one attempt.
func (p *Permit) Probe() bool { return !p.upstream.probeAt.IsZero() || !p.tool.probeAt.IsZero() }

// Answered ends the run of failures, and closes the call's circuits.
func (p *Permit) Answered() {
	p.breaker.mu.Lock()
	defer p.breaker.mu.Unlock()
	p.tool.circuit.answeredAt = time.Now()
	p.upstream.answered()
	p.tool.answered()
}

// Failed takes in a failed attempt. Only a call's first one adds to the run.
func (p *Permit) Failed() {
	traits := p.call.Traits.Traits()
	b := p.breaker
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.upstream.gate.Counts().ConsecutiveFailures == 0 {
		b.onlyFailing = p.call.Tool
	} else if b.onlyFailing != p.call.Tool {
		b.onlyFailing = ""
	}
	p.upstream.failed(traits)
	p.tool.failed(traits)
}

// oneToolFails reports whether the failures are all one tool's, while another is being answered.
func (b *Breaker) oneToolFails() bool {
	for tool, c := range b.tools {
		if tool != b.onlyFailing && time.Since(c.answeredAt) < recent {
			return b.onlyFailing != ""
		}
	}
	return false
}

// Standing says whether a permit covers a retry.
type Standing int

const (
	// Good covers another attempt.
	Good Standing = iota
	// AskAgain means that a circuit is open, and the call must go back to Allow.
	AskAgain
	// Spent is the permit of a probe whose call cannot wait for another.
	Spent
)

// ForRetry says how a call whose attempt has failed may be tried again.
func (p *Permit) ForRetry() Standing {
	p.breaker.mu.Lock()
	defer p.breaker.mu.Unlock()
	switch open := p.openCircuit(); {
	case open == nil && !p.Probe():
		return Good
	case open == nil, open.probesOften() && (open.outage.young() || !p.Probe()):
		return AskAgain
	case p.Probe():
		return Spent
	default:
		return Good // with no probe to wait for, it finishes what it began
	}
}

// Closed reports whether both of the call's circuits are closed.
func (p *Permit) Closed() bool {
	p.breaker.mu.Lock()
	defer p.breaker.mu.Unlock()
	return p.openCircuit() == nil
}

func (p *Permit) openCircuit() *circuit {
	for _, c := range [...]*circuit{p.upstream.circuit, p.tool.circuit} {
		if c.outage != nil {
			return c
		}
	}
	return nil
}

// Reset closes every circuit and clears its count.
func (b *Breaker) Reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.each((*circuit).close)
}

// Configure changes the settings. An open circuit stays open, and a new reset timeout runs from now.
func (b *Breaker) Configure(settings Settings) {
	b.mu.Lock()
	defer b.mu.Unlock()
	old := b.settings
	if b.settings = settings; old.ResetTimeout != settings.ResetTimeout {
		b.each((*circuit).renewGate)
	}
}

func (b *Breaker) each(do func(*circuit)) {
	for _, c := range b.tools {
		do(c)
	}
	do(b.upstream)
}
