package classify

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"toolproxy/internal/classify/body"
	"toolproxy/internal/classify/wait"
	"toolproxy/internal/tool"
)

// evidence is all that a failed reply says about itself.
type evidence struct {
	status int // for a 2xx, the status that its body gives, else 200
	header http.Header
	report body.Report
	now    time.Time // by the upstream's clock

	call  *callText
	codes []sentence
	text  []sentence // the codes, and the messages without what they quote or echo

	wait    time.Duration // stated outright, unlike the reset of a limit
	hasWait bool
}

func gather(r Response, now time.Time) *evidence {
	e := &evidence{status: r.Status, header: r.Header, report: body.Read(r.Body), now: wait.Clock(r.Header, now)}
	e.call = readCallText(r.Arguments)
	if r.Status/100 == 2 {
		e.status = cmp.Or(e.report.Status, http.StatusOK)
	}
	for _, code := range slices.Concat(e.report.Codes, headerCodes(r.Header)) {
		if slices.Contains(e.call.values, code) {
			continue
		}
		if strings.HasPrefix(code, "http") { // a problem type's last segment names it
			code = code[strings.LastIndexAny(code, "/#")+1:]
		}
		e.codes = append(e.codes, words(code))
	}
	e.text = slices.Clone(e.codes)
	// Under a 429, words only choose among limits, and some APIs give theirs in several lines.
	e.report.Messages = slices.DeleteFunc(e.report.Messages, func(message string) bool {
		return e.status != http.StatusTooManyRequests && !isShortMessage(message)
	})
	for _, message := range e.report.Messages {
		e.text = append(e.text, e.ownSentences(unquoted(message))...)
	}
	e.wait, e.hasWait = e.statedWait()
	return e
}

// maxMessage is the size of the longest text that can give a failure its type.
const maxMessage = 600

// programOutput matches the marks of a test run, a log or a stack trace.
var programOutput = regexp.MustCompile(`\x1b|^\W*(FAIL|PASS|not ok)|^\s*[-=$#>✕✗✘×●]|^\W*(\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d)|` +
	`^(\[(INFO|WARN|WARNING|ERROR|DEBUG)\]|INFO|WARN|DEBUG)|\blevel=|\bTest[A-Z_]|\btest_\w|[Aa]ssert(ion)?(Error| failed| .* ==)|` +
	`\.(go|py|[cm]?[jt]sx?|rs|rb|java|kt|c|cc|cpp|h|cs|php|sh|log|txt|md):\d|(?i:exit(ed)? ?(with )?_?(code|status)|command failed|\bstd(out|err)\b)`)

// isShortMessage is false for a log or a program's output, which may mention any error at all.
func isShortMessage(text string) bool {
	text = strings.TrimSpace(text)
	return len(text) <= maxMessage && !strings.Contains(text, "\n") && !programOutput.MatchString(text)
}

// ownSentences are those of a message, without the call's own words.
func (e *evidence) ownSentences(message string) []sentence {
	all := sentences(message)
	for i, s := range all {
		all[i] = e.call.withoutEchoes(s)
	}
	return all
}

// headerCodes reads X-Amzn-ErrorType, X-Error-Code and the like, and the error in a Bearer challenge.
func headerCodes(h http.Header) (codes []string) {
	if _, rest, found := strings.Cut(h.Get("Www-Authenticate"), `error="`); found {
		code, _, _ := strings.Cut(rest[:min(len(rest), 40)], `"`)
		codes = append(codes, code)
	}
	for _, name := range slices.Sorted(maps.Keys(h)) {
		if value := h.Get(name); strings.Contains(name, "Error") && len(value) < 200 && len(codes) < 10 {
			codes = append(codes, value)
		}
	}
	return codes
}

func (e *evidence) statedWait() (time.Duration, bool) {
	if d, ok := wait.RetryAfter(e.header, e.now); ok {
		return d, true
	}
	for _, member := range e.report.Waits {
		if d, ok := wait.Parse(member.Name, member.Value, e.now); ok {
			return d, true
		}
	}
	for _, message := range e.report.Messages {
		if d, ok := wait.InText(message, e.now); ok && !e.callNamesWait(d) {
			return d, true
		}
	}
	return 0, false
}

func (e *evidence) callNamesWait(d time.Duration) bool {
	return slices.ContainsFunc(e.call.values, func(value string) bool {
		named, ok := wait.InText(value, e.now)
		return ok && named == d
	})
}

// waitFor leaves out waits that would mislead: no wait mends a bad request, and
// reset headers come with every reply, but explain only a limit.
func (e *evidence) waitFor(t tool.Type) (time.Duration, bool) {
	switch {
	case t == tool.Auth, t == tool.InvalidRequest:
		return 0, false
	case !e.hasWait && (t == tool.RateLimit || t == tool.Quota):
		return wait.Reset(e.header, e.now)
	}
	return e.wait, e.hasWait
}

// decision is a type, with the name of the rule that gave it.
type decision struct {
	typ  tool.Type
	rule string
}

// decide goes by wording, then by headers, then by status.
func (e *evidence) decide() decision {
	if d, found := e.byWording(func(sign) bool { return true }); found {
		return d
	}
	d := e.withoutWording()
	if d.typ == tool.InvalidRequest && e.report.Retryable {
		return decision{tool.Transient, "marked as retryable"}
	}
	return e.byWindow(d)
}

// withoutWording is what the headers and the status say.
func (e *evidence) withoutWording() decision {
	switch d, found := e.byHeaders(); {
	case found:
		return d
	case byStatus[e.status] != "":
		return decision{byStatus[e.status], "status"}
	case e.status == http.StatusOK:
		return decision{tool.InvalidRequest, "error in a 2xx body"}
	case e.status/100 == 4:
		return decision{tool.InvalidRequest, "status"}
	case e.status/100 == 5:
		return decision{tool.Server, "status"}
	}
	return decision{tool.Unknown, "status"}
}

func (e *evidence) byHeaders() (decision, bool) {
	_, retryAfter := wait.RetryAfter(e.header, e.now)
	noneLeft := len(wait.Spent(e.header)) > 0
	throttled := decision{tool.RateLimit, "headers: throttled"}
	switch e.status {
	case http.StatusOK:
		return throttled, retryAfter
	case http.StatusForbidden:
		return throttled, retryAfter || noneLeft
	case http.StatusBadRequest, http.StatusServiceUnavailable:
		return throttled, retryAfter && noneLeft
	case http.StatusConflict:
		return decision{tool.Transient, "headers: busy for now"}, retryAfter
	}
	return decision{}, false
}

func (e *evidence) byWording(usable func(sign) bool) (decision, bool) {
	for _, s := range signs {
		if usable(s) && e.shows(s) {
			return e.byWindow(decision{s.typ, "wording: " + s.name}), true
		}
	}
	return decision{}, false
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

// briefWait is the longest stated wait that makes a "quota" a rate limit.
const briefWait = time.Hour

// byWindow settles whether a limit lifts soon. The first window that the reply
// names counts: later ones tend to describe other limits, or a better plan.
func (e *evidence) byWindow(d decision) decision {
	if d.typ != tool.RateLimit && d.typ != tool.Quota {
		return d
	}
	var named []sentence
	for _, message := range e.report.Messages {
		named = append(named, e.ownSentences(message)...) // quotations too: limits' names are quoted
	}
	for _, s := range append(named, e.codes...) {
		short, long := shortWindow.index(s), longWindow.index(s)
		if long >= 0 && (short < 0 || long <= short) {
			return decision{tool.Quota, d.rule + ", by the day or longer"}
		}
		if short >= 0 {
			return decision{tool.RateLimit, d.rule + ", by the hour or shorter"}
		}
	}
	isLong := func(name string) bool { return longWindowHeader.index(words(name)) >= 0 }
	if slices.ContainsFunc(slices.Concat(wait.Spent(e.header), wait.Blamed(e.header)), isLong) || wait.SpentWindow(e.header) >= 24*time.Hour {
		return decision{tool.Quota, d.rule + ", with a daily or longer limit at 0"}
	}
	vague := slices.Contains([]string{allowanceSpent, nothingLeft, limitReached}, strings.TrimPrefix(d.rule, "wording: "))
	if w, ok := e.waitFor(d.typ); ok && w <= briefWait && vague {
		return decision{tool.RateLimit, d.rule + ", with a short wait"}
	}
	return d
}
