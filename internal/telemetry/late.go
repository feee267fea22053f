package telemetry

import (
	"cmp"
	"time"

	"go.uber.org/zap"

	"toolproxy/internal/tool"
)

// How a write ended after its caller was told that it may have run.
const (
	lateOK      = "ok"
	lateFailed  = "failed"
	lateUnknown = "unknown"
)

// Listening records that the caller of a write was given o, which says that it may
// have run, while the proxy listens on. It is safe beside the running attempt and End.
func (c *Call) Listening(o *tool.Outcome) {
	c.timeline.mu.Lock()
	again, ended := c.timeline.listening, c.timeline.ending
	c.timeline.listening = true
	c.timeline.mu.Unlock()
	if again {
		return
	}
	c.t.Log.Warn("write unanswered", zap.String("id", o.ID), zap.String("tool", o.Tool), zap.String("executed", string(o.Executed)))
	if ended != "" {
		c.t.lateWrites.WithLabelValues(c.Label, ended).Inc()
		return
	}
	c.t.listening.Inc()
	told := *o
	told.Status = tool.Pending
	c.keep(&told, "", time.Since(c.Start))
}

// endListening reports whether the call's caller had been told that it may have run.
func (c *Call) endListening(o *tool.Outcome) (late bool) {
	ending := lateFailed
	if cmp.Or(o.Status, tool.OK) == tool.OK || o.Executed == tool.WasExecuted {
		ending = lateOK
	} else if o.Executed == tool.MaybeExecuted {
		ending = lateUnknown
	}
	c.timeline.mu.Lock()
	late, c.timeline.ending = c.timeline.listening, ending
	c.timeline.mu.Unlock()
	if late {
		c.t.listening.Dec()
		c.t.lateWrites.WithLabelValues(c.Label, ending).Inc()
	}
	return late
}

// DuplicatePrevented records that the call repeats a write, and was not sent.
func (c *Call) DuplicatePrevented() { c.t.duplicates.WithLabelValues(c.Label).Inc() }
