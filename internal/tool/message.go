package tool

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The two orders for an invalid_request.
const (
	// FixTheCall is for a call that is known to be at fault.
	FixTheCall = "Fix the call before sending it again."
	// GoByTheError is for one that may work if it is sent again unchanged.
	GoByTheError = "Decide from the error what to do next."
)

// MoreResults begins the notice of a reply that has a next page.
const MoreResults = "There are more results"

// Explain writes a failure's Message: what failed, the upstream's reason as a
// quotation, one order, the repair note and the notice.
func (o *Outcome) Explain() {
	if o.Status != Error {
		return
	}
	o.Message = o.whatFailed() + o.Order()
	// The note invites another try, which would contradict these two orders.
	if o.Repair != nil && o.Repair.Note != "" && o.Action != Stop && o.Action != Verify {
		o.Message += " [" + o.Repair.Note + "]"
	}
	if o.Notice != "" {
		o.Message += " " + o.Notice
	}
}

func (o *Outcome) whatFailed() string {
	name, verb := o.Tool, "failed"
	if name == "" {
		name = "The call"
	}
	if o.Type == Blocked || o.Type == CircuitOpen && o.Attempts == 0 {
		verb = "was not run"
	}
	what, reason := name+" "+verb, o.Cause
	fenced := strings.ContainsAny(o.Detail, "\"\n")
	if o.Detail != "" && !fenced {
		reason = strings.TrimPrefix(reason+`: "`+o.Detail+`"`, ": ")
	}
	if reason != "" {
		what += " (" + reason + ")"
	}
	if fenced {
		return what + ":\n" + fence(o.Detail) + "\n"
	}
	return what + ". "
}

// BeyondMessage returns UpstreamBody as text for a model, or "" if Message has all that it says.
func (o *Outcome) BeyondMessage() string {
	tokens := jsontext.NewDecoder(bytes.NewReader(o.UpstreamBody), ResultOptions)
	for {
		token, err := tokens.ReadToken()
		if err != nil {
			return ""
		}
		if within, read := tokens.StackIndex(tokens.StackDepth()); within == '{' && read%2 == 1 || o.hasSaid(token) {
			continue
		}
		body := string(o.UpstreamBody)
		if tokens.StackDepth() == 0 {
			body = token.String()
		}
		return "The tool's whole reply:\n" + fence(body)
	}
}

func (o *Outcome) hasSaid(token jsontext.Token) bool {
	switch token.Kind() {
	case '"':
		return strings.Contains(o.Detail, strings.TrimSpace(token.String()))
	case '0':
		return token.String() == strconv.Itoa(o.UpstreamStatus)
	}
	return token.Kind() != 't' && token.Kind() != 'f'
}

// fence sets text off, unchanged, between marks that it does not hold. So it
// cannot end the quotation and pass for the proxy's own words.
func fence(text string) string {
	mark := "```"
	for strings.Contains(text, mark) {
		mark += "`"
	}
	return mark + "\n" + text + "\n" + mark
}

// Order is the part of a failure's Message that says what to do.
func (o *Outcome) Order() string {
	// The failure's own advice yields to an action that the proxy set later.
	stopped := o.Repair != nil && (o.Repair.State == RepairAborted || o.Repair.State == RepairBlocked)
	overruled := (o.Advice == FixTheCall || o.Advice == GoByTheError) && o.Action != Fix && o.Action != Log
	if o.Advice != "" && o.Action != Verify && !stopped && !overruled {
		return o.Advice
	}
	switch o.Action {
	case Retry:
		if wait := o.waitInWords(); wait != "" {
			return "Retry in " + wait + "."
		}
		return "Retry it."
	case Wait:
		if wait := o.waitInWords(); wait != "" {
			return "It is rate limited. Wait " + wait + " before calling it again."
		}
		return "It is rate limited. Wait a moment before calling it again."
	case Fallback:
		if wait := o.waitInWords(); wait != "" {
			return "Use another tool or go on without it; it can be tried again in " + wait + "."
		}
		return "Use another tool or go on without it."
	case Fix:
		return FixTheCall
	case Verify:
		return o.howToVerify()
	case AskUser:
		return "Do not repeat this call. Ask the user how to go on."
	case Stop:
		return o.whyToStop()
	default:
		return "Retrying will not help. Report it, and go on without this result."
	}
}

func (o *Outcome) howToVerify() string {
	switch {
	case o.Executed == WasExecuted:
		return "It did run, so do not repeat it. Check its result another way."
	case !o.RepeatIsSafe:
		return "It may have run. Check whether it took effect before repeating it."
	case o.AssumedWrite:
		return "It may have run. To get its outcome, send the same call again now. After any other call, it may run again."
	default:
		return "It may have run. To get its outcome, send the same call again now: it will not run twice."
	}
}

func (o *Outcome) whyToStop() string {
	switch o.Type {
	case Auth:
		return "Its credentials are missing, wrong or not allowed to do this. Stop calling it and tell the user."
	case Quota:
		return "Its quota is spent. Stop calling it and tell the user."
	default:
		return "Stop. Do not send this call again."
	}
}

func (o *Outcome) waitInWords() string {
	if o.RetryAfter == nil || *o.RetryAfter <= 0 {
		return ""
	}
	return InWords(*o.RetryAfter)
}

// InWords rounds a time in seconds up to a unit that a reader takes in at once.
func InWords(seconds float64) string {
	amount, unit := seconds, "second"
	switch {
	case amount > 48*3600:
		amount, unit = amount/(24*3600), "day"
	case amount > 2*3600:
		amount, unit = amount/3600, "hour"
	case amount > 120:
		amount, unit = amount/60, "minute"
	}
	if amount <= 1 {
		return "1 " + unit
	}
	return fmt.Sprintf("%.0f %ss", math.Ceil(amount), unit)
}
