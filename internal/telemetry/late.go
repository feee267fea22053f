package telemetry

import "toolproxy/internal/tool"

// How a write ended after its caller was told that it may have run.
const (
	lateOK      = "ok"
	lateFailed  = "failed"
	lateUnknown = "unknown"
)

// Listening records that the caller of a write was given o, which says that it may
// have run, while the proxy listens on. End then says how it ended. Listening is safe
// beside the running attempt and End, and does nothing after End or a second time.
func (c *Call) Listening(o *tool.Outcome) {
	c.timeline.mu.Lock()
	first := !c.timeline.listening && !c.timeline.ended
	if first {
		c.timeline.listening = true
		c.t.listening.Inc()
	}
	c.timeline.mu.Unlock()
	if first {
		record := c.recordSoFar(o)
		record.Listening = true
		c.answered(o, record, "")
	}
}

func (c *Call) endLate(o *tool.Outcome, record *CallRecord, rule string) {
	ending := lateFailed
	if o.Status == tool.OK || o.Executed == tool.WasExecuted {
		ending = lateOK
	} else if o.Executed == tool.MaybeExecuted {
		ending = lateUnknown
	}
	c.t.keep(record)
	c.log("late write", o, record, rule)
	c.t.lateWrites.WithLabelValues(c.Label, ending).Inc()
	c.t.listening.Dec()
}

// DuplicatePrevented records that the call repeats a write, and was not sent.
func (c *Call) DuplicatePrevented() { c.t.duplicates.WithLabelValues(c.Label).Inc() }
