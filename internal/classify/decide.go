package classify

import (
	"net/http"
	"slices"
	"time"

	"toolproxy/internal/classify/wait"
	"toolproxy/internal/tool"
)

// decision is a type, with what gave it.
type decision struct {
	typ        tool.Type
	rule       string // as `toolproxy explain` names it
	sign       string // the sign's name, if wording decided
	byOperator bool
}

// decide goes by wording, then by headers, then by status.
func (e *evidence) decide() decision {
	if d, found := e.byWording(signs); found {
		return d
	}
	d := e.withoutWording()
	if d.typ == tool.InvalidRequest && e.report.Retryable {
		return decision{typ: tool.Transient, rule: "marked as retryable"}
	}
	return e.byWindow(d, false)
}

// byStatus holds the statuses that are not simply a 4xx's invalid_request or a 5xx's server.
var byStatus = map[int]tool.Type{
	401: tool.Auth, 403: tool.Auth, 407: tool.Auth, 440: tool.Auth, 511: tool.Auth,
	402: tool.Quota,
	420: tool.RateLimit, 429: tool.RateLimit,
	408: tool.Transient, 423: tool.Transient, 425: tool.Transient, 499: tool.Transient, 504: tool.Transient, 522: tool.Transient, 524: tool.Transient, 598: tool.Transient,
}

// withoutWording is what the headers and the status say.
func (e *evidence) withoutWording() decision {
	_, retryAfter := wait.RetryAfter(e.header, e.now)
	spent, _ := e.limits.Spent()
	switch status := e.status; {
	case retryAfter && (status == http.StatusOK || status == http.StatusForbidden),
		spent != nil && status == http.StatusForbidden,
		retryAfter && spent != nil && (status == http.StatusBadRequest || status == http.StatusServiceUnavailable):
		return decision{typ: tool.RateLimit, rule: "headers: throttled"}
	case retryAfter && status == http.StatusConflict:
		return decision{typ: tool.Transient, rule: "headers: busy for now"}
	case byStatus[status] != "":
		return decision{typ: byStatus[status], rule: "status"}
	case status == http.StatusOK:
		return decision{typ: tool.InvalidRequest, rule: "error in a 2xx body"}
	case status/100 == 4:
		return decision{typ: tool.InvalidRequest, rule: "status"}
	case status/100 == 5:
		return decision{typ: tool.Server, rule: "status"}
	}
	return decision{typ: tool.Unknown, rule: "status"}
}

// plainSigns are sure enough to decide an MCP tool's error, or a 2xx that is in doubt.
var plainSigns = slices.DeleteFunc(slices.Clone(signs), func(s sign) bool { return !s.plain })

func (e *evidence) byWording(among []sign) (decision, bool) {
	i := slices.IndexFunc(among, e.shows)
	if i < 0 {
		return decision{}, false
	}
	s := among[i]
	return e.byWindow(decision{typ: s.typ, rule: "wording: " + s.name, sign: s.name}, s.mayBeBrief), true
}

func (e *evidence) shows(s sign) bool {
	if s.under != nil && !s.under(e.status) {
		return false
	}
	text := e.text
	if s.general && e.report.OnField && e.status != http.StatusOK {
		text = e.codes
	}
	if s.beside != nil {
		text = slices.DeleteFunc(slices.Clone(text), func(one sentence) bool { return s.beside.index(one) < 0 })
	}
	return (s.says.in(text) || s.code.in(e.codes)) && (s.with == nil || s.with.in(text)) && !s.unless.in(e.text)
}

// A limit's window tells throttling from a spent allowance, whatever the API calls it.
var (
	shortWindow = anyOf(`per|a|an|every|each|current|this|last|one .. second|seconds|sec|s|minute|minutes|min|hour|hr
		secondly|minutely|hourly|qps|rps|tps|rpm|tpm|burst|concurrent|concurrency, per m $, ` + calls + ` in|within .. seconds|minutes|hour`)
	longWindow = anyOf(`per|a|the|this|current|each|every|one|1 day|week|month|year, 24 h|hour|hours, per|a|every|each|last .. 24 h|hour|hours, billing period|cycle, day|month limit, ^ day|month $
		per 1 d, per 86400, ` + calls + ` in|per|within .. days, ` + calls + ` in|per|within .. 24 h|hour|hours
		for|used|limit|quota|requests|calls today, daily|weekly|monthly|yearly|annual|todays|tomorrow|midnight|rpd|tpd, 每|今|当|本 日|天|月`)
	longWindowHeader = anyOf(`day|daily|week|weekly|month|monthly, 24 hour|h`)
	// takesAWhile says how long a remedy takes, such as a payment, which is no window.
	takesAWhile = anyOf(`take|takes a few|couple .. seconds|minutes, a few|couple .. seconds|minutes for .. to`)
)

// briefWait is the longest stated wait that makes a "quota" a rate limit.
const briefWait = time.Hour

// byWindow settles whether a limit lifts soon. The first window that the reply
// names counts: later ones tend to describe other limits, or a better plan.
func (e *evidence) byWindow(d decision, mayBeBrief bool) decision {
	if d.typ != tool.RateLimit && d.typ != tool.Quota {
		return d
	}
	as := func(typ tool.Type, why string) decision { return decision{typ: typ, rule: d.rule + why, sign: d.sign} }
	var named []sentence
	for _, message := range e.report.Messages {
		named = append(named, e.ownSentences(message)...) // quotations too: limits' names are quoted
	}
	for _, s := range append(named, e.codes...) {
		short, long := shortWindow.index(s), longWindow.index(s)
		if long >= 0 && (short < 0 || long <= short) {
			return as(tool.Quota, ", by the day or longer")
		}
		if short >= 0 && takesAWhile.index(s) < 0 {
			return as(tool.RateLimit, ", by the hour or shorter")
		}
	}
	spent, window := e.limits.Spent()
	isLong := func(name string) bool { return longWindowHeader.index(words(name)) >= 0 }
	if window >= 24*time.Hour || slices.ContainsFunc(append(spent, wait.Blamed(e.header)...), isLong) {
		return as(tool.Quota, ", with a daily or longer limit at 0")
	}
	if w, ok := e.waitFor(d.typ); ok && w <= briefWait && mayBeBrief {
		return as(tool.RateLimit, ", with a short wait")
	}
	return d
}
