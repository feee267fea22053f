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
	limits wait.Limits
	report body.Report
	now    time.Time // by the upstream's clock

	call  *callText
	codes []sentence
	text  []sentence // the codes, and the messages without what they quote or echo

	wait    time.Duration // stated outright, unlike the reset of a limit
	hasWait bool
}

func gather(r Response, now time.Time) *evidence {
	e := &evidence{
		status: r.Status, header: r.Header, limits: wait.ReadLimits(r.Header), report: body.Read(r.Body),
		now: wait.Clock(r.Header, now), call: readCallText(r.Arguments),
	}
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
	// A 429 is a limit anyway. Its words only say which, and some APIs take several lines for that.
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
		return e.limits.Reset(e.now)
	}
	return e.wait, e.hasWait
}
