package repair

import (
	"cmp"
	"fmt"
	"strings"

	"toolproxy/internal/tool"
)

// Decision is what the policy made of a call. The zero value has nothing to say.
type Decision struct {
	state     tool.RepairState
	action    tool.Action // empty leaves the failure's own
	policy    *Policy
	failures  int
	cycling   bool // failures counts since the last progress, not in a row
	refused   bool
	tellUser  bool
	recovered bool
	noted     bool   // the model reads the policy's note
	advice    string // for the model; it changes nothing else
}

// Refused reports whether the call must not run.
func (d Decision) Refused() bool { return d.refused }

// Apply writes the decision into the call's outcome, whose Tool must be set, and
// then writes the outcome's Message.
func (d Decision) Apply(o *tool.Outcome) {
	o.Recovered = d.recovered
	o.Action, o.Notice = cmp.Or(d.action, o.Action), strings.TrimSpace(o.Notice+" "+d.advice)
	if d.state != "" {
		o.Repair = d.repair(o.Tool)
	}
	if d.refused {
		o.Status, o.Type, o.Cause = tool.Error, tool.Blocked, d.whyRefused()
	}
	if d.tellUser {
		o.UserMessage = d.userMessage(o)
	}
	o.Explain()
}

func (d Decision) repair(toolName string) *tool.Repair {
	if d.state == tool.RepairNoSession {
		return &tool.Repair{State: d.state}
	}
	repair := &tool.Repair{State: d.state, Attempt: min(d.failures, d.policy.MaxRetries), Max: d.policy.MaxRetries}
	if d.noted {
		repair.Note = d.policy.note(toolName, repair.Attempt)
	}
	return repair
}

func (d Decision) whyRefused() string {
	if d.action == tool.Verify {
		return "the same call was sent before, and did not end cleanly"
	}
	return "the same call has already failed " + d.howOften()
}

// userMessage leaves out the outcome's Detail: a user would take an upstream's
// words for the agent's.
func (d Decision) userMessage(o *tool.Outcome) string {
	const longestCause = 200
	cause := ""
	if o.Cause != "" && len(o.Cause) <= longestCause {
		cause = " (" + o.Cause + ")"
	}
	next := "How would you like to go on?"
	if d.action == tool.Verify {
		next = "It may have taken effect, so check before it is repeated."
	}
	return fmt.Sprintf("A call to %s failed %s%s, so the agent was stopped from repeating it. %s",
		shortName(o.Tool), d.howOften(), cause, next)
}

func (d Decision) howOften() string {
	switch {
	case d.cycling:
		return times(d.failures) + " with no progress in between"
	case d.failures == 1:
		return times(1)
	default:
		return times(d.failures) + " in a row"
	}
}

func withoutSession(p *Policy, result Result) Decision {
	if p.MaxRetries == 0 || result.Status == Succeeded || result == Uncounted {
		return Decision{}
	}
	return Decision{state: tool.RepairNoSession}
}
