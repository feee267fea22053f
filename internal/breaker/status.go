package breaker

import (
	"cmp"
	"slices"
	"time"

	"github.com/sony/gobreaker/v2"

	"toolproxy/internal/tool"
)

// State is a circuit's state. Its number is the value of the state metric.
type State int

const (
	Closed   = State(gobreaker.StateClosed)
	HalfOpen = State(gobreaker.StateHalfOpen)
	Open     = State(gobreaker.StateOpen)
)

func (s State) String() string {
	return [...]string{Closed: "closed", HalfOpen: "half_open", Open: "open"}[s]
}

// MarshalText makes a State its name in JSON.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Status is a breaker's state now, as GET /v1/upstreams gives it. Its lengths of time are in seconds.
type Status struct {
	State State `json:"state"`
	// Failures counts those in a row so far, while closed.
	Failures         int     `json:"failures"`
	FailureThreshold int     `json:"failure_threshold"`
	ResetTimeout     float64 `json:"reset_timeout"`
	// Since and ProbeIn are zero while closed.
	Since   time.Time `json:"since,omitzero"`
	ProbeIn float64   `json:"probe_in,omitzero"`
	Waiting int       `json:"-"`
	// Blocks are the tools' open circuits, oldest first. None is listed while the upstream's is open.
	Blocks []Block `json:"-"`
}

// Block is one tool's open circuit.
type Block struct {
	Tool    string    `json:"tool,omitzero"`
	Since   time.Time `json:"since"`
	ProbeIn float64   `json:"probe_in"`
}

// Status returns the state now.
func (b *Breaker) Status() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sweep()
	status := Status{
		State: b.upstream.state(), Failures: int(b.upstream.gate.Counts().ConsecutiveFailures),
		FailureThreshold: b.upstream.threshold(), ResetTimeout: b.settings.ResetTimeout.Seconds(),
	}
	b.each(func(c *circuit) {
		o := c.outage
		if o == nil {
			return
		}
		status.Waiting += len(o.waiters)
		if probeIn := *tool.Seconds(max(0, time.Until(o.nextProbe))); c == b.upstream {
			status.Since, status.ProbeIn = o.since, probeIn
		} else if b.upstream.outage == nil {
			status.Blocks = append(status.Blocks, Block{c.tool, o.since, probeIn})
		}
	})
	slices.SortFunc(status.Blocks, func(a, b Block) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Tool, b.Tool)) })
	return status
}

// state is gobreaker's, except that it stays open between probes that come often,
// so that a graph of it does not flap.
func (c *circuit) state() State {
	if c.outage != nil && time.Since(c.outage.nextProbe)+c.breaker.settings.ResetTimeout < 2*time.Second {
		return Open
	}
	return State(c.gate.State())
}
