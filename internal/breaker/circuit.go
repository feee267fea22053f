package breaker

import (
	"context"
	"errors"
	"time"

	"github.com/sony/gobreaker/v2"
)

const (
	// An upstream that often fails a few times and then answers is flaky, not down.
	// A run of failures this many times its usual one has odds of about 1 in 1,000.
	unusualRun   = 7
	maxThreshold = 100
)

var errFailed = errors.New("failed")

// circuit guards the upstream or one tool. gobreaker counts the failures, opens,
// and says when a probe may go. The Breaker's lock guards every method.
type circuit struct {
	breaker *Breaker
	tool    string
	gate    *gobreaker.TwoStepCircuitBreaker[struct{}]

	usualRun float64 // the moving mean of the failures between two answers
	blame    blame   // for the failures since the last answer
	outage   *outage // nil while closed

	usedAt, answeredAt, failedAt time.Time
	failedProbe                  time.Time // when the last probe that failed began
}

// pass is one call's way through one circuit.
type pass struct {
	circuit *circuit
	done    func(error) // gobreaker's; nil once the call has been counted, or if it is not to be
	probeAt time.Time   // zero unless the call is a probe
}

func newCircuit(b *Breaker, tool string) *circuit {
	c := &circuit{breaker: b, tool: tool}
	c.renewGate()
	return c
}

// renewGate replaces gobreaker, which can be neither closed from outside nor reconfigured.
func (c *circuit) renewGate() {
	c.gate = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout: c.breaker.settings.ResetTimeout,
		ReadyToTrip: func(counts gobreaker.Counts) bool {
			return c.outage != nil || int(counts.ConsecutiveFailures) >= c.threshold() && (c.tool != "" || !c.breaker.oneToolFails())
		},
	})
	if c.outage != nil {
		c.takeProbe()
	}
}

func (c *circuit) threshold() int {
	settings := c.breaker.settings
	if settings.ThresholdSet {
		return settings.FailureThreshold
	}
	return min(settings.FailureThreshold+int(unusualRun*c.usualRun), maxThreshold)
}

// enter lets a call through, at once or after a wait, or refuses it.
func (c *circuit) enter(ctx context.Context, call Call, arrived time.Time) (pass, *Refusal) {
	if c.outage != nil {
		return c.awaitProbe(ctx, call, arrived)
	}
	done, err := c.gate.Allow()
	if err != nil {
		return pass{}, &Refusal{Tool: c.tool, RetryAfter: c.breaker.settings.ResetTimeout}
	}
	return pass{circuit: c, done: done}, nil
}

func (p *pass) answered() {
	c := p.circuit
	run := int(c.gate.Counts().ConsecutiveFailures)
	if c.outage != nil {
		run = c.threshold() + c.outage.probes
	}
	c.usualRun += (float64(run) - c.usualRun) / 8
	c.blame = nil
	if c.outage != nil {
		c.breaker.changed(c.tool, HalfOpen)
		c.close()
		return
	}
	if run > 0 { // an answer ends the run, even if this call's own permit is used up or out of date
		p.done, _ = c.gate.Allow()
	}
	p.count(nil)
}

func (p *pass) failed(traits []uint64) {
	c := p.circuit
	if c.failedAt = time.Now(); p.probeAt.IsZero() {
		c.blame.add(traits)
	} else if p.probeAt.After(c.failedProbe) {
		c.failedProbe = p.probeAt
	}
	if p.count(errFailed); c.outage == nil && c.gate.State() != gobreaker.StateClosed {
		c.open()
	}
}

func (p *pass) count(result error) {
	if p.done != nil {
		p.done(result)
		p.done = nil
	}
}

func (c *circuit) open() {
	now := time.Now()
	c.outage = &outage{since: now, youngUntil: now.Add(youngFor)}
	c.scheduleProbe()
	c.breaker.changed(c.tool, Open)
}

// close ends the outage, if there is one, and lets go the calls that wait.
func (c *circuit) close() {
	if o := c.outage; o != nil {
		for _, w := range o.waiters {
			w.wake()
		}
		c.outage, o.waiters = nil, nil
		c.breaker.changed(c.tool, Closed)
	}
	c.renewGate()
}
