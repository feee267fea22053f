// Package classify turns an upstream's reply, or the error that came in its
// place, into a tool.Failure. That happens once, next to the reply: nothing
// downstream reads error text.
package classify

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"toolproxy/internal/classify/body"
	"toolproxy/internal/tool"
)

// Response is an upstream's whole reply.
type Response struct {
	Status int
	Header http.Header
	Body   []byte // decompressed, in UTF-8, bounded and already redacted
	// Arguments is the call's JSON, if known. What a reply repeats of it is no evidence.
	Arguments []byte
}

// Reply returns the failure that r describes, or nil if it is a success.
func Reply(r Response, rules []Rule, now time.Time) *tool.Failure {
	d, found := byRules(rules, r)
	if d.typ == good {
		return nil
	}
	if !found && r.Status/100 == 2 {
		return failureIn2xx(r, now)
	}
	e := gather(r, now)
	switch {
	case found:
	case r.Status < 400 || r.Status > 599:
		d = e.withoutWording()
	default:
		d = e.decide()
	}
	return failedReply(r, e, d)
}

// WhyGood names the rule by which Reply took r for a success.
func WhyGood(r Response, rules []Rule) string {
	d, _ := byRules(rules, r)
	return cmp.Or(d.rule, "a 2xx whose body is no error envelope")
}

func failureIn2xx(r Response, now time.Time) *tool.Failure {
	verdict := body.Judge(r.Body)
	// A 201 or a 202 is deliberate, so a doubtful body does not outweigh it.
	if verdict == body.Success || verdict == body.Doubtful && r.Status != http.StatusOK {
		return nil
	}
	e := gather(r, now)
	_, isPlain := e.byWording(plainSigns)
	if verdict == body.Doubtful && (!isPlain || soundsGood.in(e.text)) || e.call.isRepeatedBy(r.Body) {
		return nil
	}
	return failedReply(r, e, e.decide())
}

// failedReply takes Delivery from the status alone. Whatever a 5xx's body says,
// the write behind it may have run.
func failedReply(r Response, e *evidence, d decision) *tool.Failure {
	f := e.failure(d)
	f.Status, f.Cause, f.Detail = r.Status, "HTTP "+strconv.Itoa(r.Status), Detail(e.report.Reason())
	if f.Body = tool.BodyOf(f.Detail); f.Detail != "" && !e.report.IsPage {
		f.Body = tool.BodyOf(r.Body)
	}
	switch location := r.Header.Get("Location"); {
	case r.Status/100 == 2:
		f.Delivery, f.Cause, f.Guessed = tool.Reported, "an error in an "+f.Cause+" reply", !d.byOperator
	case r.Status/100 == 3 && location != "":
		if !strings.HasPrefix(f.Body, "{") {
			f.Body = "" // a note for browsers, which only repeats the address
		}
		f.Cause, f.Detail = f.Cause+", a redirect that was not followed", tool.BothEnds(strings.ToValidUTF8(location, "\uFFFD"), tool.MaxAddress)
		f.Advice = "The same call would be redirected there again. Use that address another way, or give it to the user."
	case slices.Contains(refusals, r.Status):
		f.Delivery = tool.Refused
	}
	return f
}

// refusals are the statuses which mean that a request did not run. Others, such as
// 408, 424 and 499, may come after some of the work, or from a gateway that gave up.
var refusals = []int{400, 401, 402, 403, 404, 405, 406, 407, 409, 410, 411, 412, 413, 414, 415, 416, 417, 420, 421, 422, 423, 425, 426, 428, 429, 431, 440, 451}

// callersFaults are the statuses which mean that the same call would fail again.
var callersFaults = []int{400, 404, 405, 406, 410, 411, 413, 414, 415, 416, 422, 428, 431}

func (e *evidence) failure(d decision) *tool.Failure {
	f := &tool.Failure{Type: d.typ, Rule: d.rule, Outstanding: d.sign == outstanding}
	f.Wait, f.HasWait = e.waitFor(d.typ)
	// A type is no guess if the status gives the same, or if both mean an outage.
	plain := e.withoutWording().typ
	bothOutages := d.typ.Handling().TripsBreaker && plain.Handling().TripsBreaker
	f.Guessed = !d.byOperator && d.typ != plain && !bothOutages
	switch {
	case d.typ == tool.InvalidRequest && (d.byOperator || slices.Contains(callersFaults, e.status)):
		f.Advice = tool.FixTheCall
	case d.typ == tool.InvalidRequest:
		f.Advice = tool.GoByTheError
	case e.refusesOneAction(d):
		f.Advice = "This action is not allowed, but others may be. Do not send this call again; if it is needed, tell the user."
	case d.typ == tool.Transient && !f.HasWait && e.status < 500 && e.status != http.StatusRequestTimeout: // a busy resource
		f.Advice = "Wait a moment, then send the same call again."
	}
	return f
}

// refusesOneAction is true when nothing shows that the key is dead.
func (e *evidence) refusesOneAction(d decision) bool {
	return d.typ == tool.Auth && (lacksPermission.in(e.text) || e.status == http.StatusForbidden && (d.rule == "status" || d.sign == noPermission))
}
