// Package wait reads how long an upstream asks its caller to wait.
//
// Every function reports false for a wait that is negative, past or absurd, so
// that the caller's own backoff applies.
package wait

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// longest is the longest wait that is believed.
const longest = 366 * 24 * time.Hour

const (
	number = `\d+(?:\.\d+)?`
	unit   = `(?:milliseconds?|millis|msecs?|ms|seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d)`
	// span is "1m30.5s", "2 hours and 5 minutes" or "01:30:00".
	span = `(?:(?:` + number + ` ?` + unit + `(?:,? (?:and )?)?)*` + number + ` ?` + unit + `\b|\d+:\d\d:\d\d\b)`
	date = `\d{4}-\d\d-\d\d(?:T| at | )\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z| ?[+-]\d\d:?\d\d| UTC| GMT)?|` +
		`\w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d (?:GMT|UTC)`
)

var (
	wholeNumber = regexp.MustCompile(`^` + number + `$`)
	wholeSpan   = regexp.MustCompile(`(?i)^(?:PT)?` + span + `$`)
	spanPart    = regexp.MustCompile(`(?i)(` + number + `) ?(` + unit + `)`)
	inMillis    = regexp.MustCompile(`(?i:[-_]ms|millis(econds)?)$|Ms$|^ms[A-Z_]`)
	inMinutes   = regexp.MustCompile(`(?i)minutes$`)
	// inProse needs a verb before the time, to pass over "100 calls in 60 seconds".
	inProse = regexp.MustCompile(`(?i)\b(?:` +
		`(?:submit|resubmit|resend|continue|try|retry|retried|again|back|available|resets?|resumes?|renews?|refreshe?s?|replenished|refills?|lifted|access|unblocked|unlocked|another request|only request)\b[^.;\d]{0,30}?\b(?:in|after|at|on)|` +
		`retry[-_]?after|remaining (?:period|time)(?: of| is)?|wait(?: for)?|(?:blocked|banned|limited|throttled|locked|locked out|suspended|break|off|pause|sleep|cool ?down) (?:for|until)|until)` +
		`:? (?:about |approximately |around |at least |another |~)?` +
		`(` + date + `|` + span + `|` + number + `(?:$|[;)]|[,.](?:$|\s)))`)
	// timeFirst is "30 seconds remaining" or "retry 5 seconds later".
	timeFirst = regexp.MustCompile(`(?i)\b(` + span + `) (?:later|remaining|left|until|before|to wait|cool ?down)\b`)
	// inCode is FLOOD_WAIT_30, and inChinese "30 seconds later".
	inCode    = regexp.MustCompile(`_WAIT_(\d+)\b`)
	inChinese = regexp.MustCompile(`(\d+) ?秒后`)
	// timeOfDay is written like the span "01:30:00", but its date and often its zone are unknown.
	timeOfDay = regexp.MustCompile(`(?i)\b(at|until):? \d+:\d\d:\d\d|\d+:\d\d:\d\d ?(UTC|GMT|[AP]M)\b`)
	thousands = regexp.MustCompile(`\b\d{1,3}(,\d{3})+\b`)
	spelled   = regexp.MustCompile(`(?i)\b[a-z]+ (second|minute|hour)`)
)

var numberWords = map[string]string{
	"a": "1", "an": "1", "one": "1", "two": "2", "three": "3", "four": "4", "five": "5",
	"ten": "10", "fifteen": "15", "twenty": "20", "thirty": "30", "sixty": "60",
}

var dateLayouts = []string{
	time.RFC1123, time.RFC1123Z, time.RFC850, time.ANSIC,
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04",
}

var toRFC3339 = strings.NewReplacer(" at ", "T", " UTC", "Z", " GMT", "Z", " +", "+", " -", "-", " ", "T")

// Parse reads the value of the header or member called name: a delta, a Unix
// time in seconds or milliseconds, a duration or a date.
func Parse(name, value string, now time.Time) (time.Duration, bool) {
	value = strings.TrimSpace(value)
	switch {
	case value == "" || len(value) > 100:
		return 0, false
	case wholeNumber.MatchString(value) && inMinutes.MatchString(name):
		return fromSeconds(toFloat(value) * 60)
	case wholeNumber.MatchString(value):
		return fromNumber(toFloat(value), inMillis.MatchString(name), now)
	case wholeSpan.MatchString(value):
		return fromSeconds(spanSeconds(value))
	}
	for _, text := range []string{value, toRFC3339.Replace(value)} {
		for _, layout := range dateLayouts {
			if at, err := time.Parse(layout, text); err == nil { // a date with no zone is in UTC
				return fromSeconds(at.Sub(now).Seconds())
			}
		}
	}
	return 0, false
}

// InText finds a wait in a sentence such as "Please try again in 20s."
func InText(text string, now time.Time) (time.Duration, bool) {
	if !mayNameTime(text) {
		return 0, false
	}
	text = spelled.ReplaceAllStringFunc(strings.ReplaceAll(text, " more ", " "), inDigits) // "two more minutes"
	text = thousands.ReplaceAllStringFunc(text, func(n string) string { return strings.ReplaceAll(n, ",", "") })
	for _, form := range []*regexp.Regexp{inProse, timeFirst, inCode, inChinese} {
		match := form.FindStringSubmatch(text)
		if match != nil && (!strings.Contains(match[1], ":") || !strings.Contains(timeOfDay.FindString(text), match[1])) {
			return Parse("", strings.TrimRight(match[1], ",;). \t\r\n"), now)
		}
	}
	return 0, false
}

// mayNameTime spares most messages the regular expressions, which are slow.
func mayNameTime(text string) bool {
	lower := strings.ToLower(text)
	return strings.ContainsAny(text, "0123456789") || strings.Contains(lower, " second") || strings.Contains(lower, " minute") || strings.Contains(lower, " hour")
}

// inDigits makes "two minute" "2 minute", and leaves "few minute" alone.
func inDigits(text string) string {
	word, rest, _ := strings.Cut(text, " ")
	return cmp.Or(numberWords[strings.ToLower(word)], word) + " " + rest
}

// fromNumber tells the forms apart by size: 1e9 seconds is 31 years as a delta,
// and the year 2001 as a Unix time.
func fromNumber(n float64, millis bool, now time.Time) (time.Duration, bool) {
	unixNow := float64(now.UnixMilli()) / 1000
	switch {
	case n >= 1e15 && n < 1e19: // microseconds or nanoseconds
		return fromNumber(n/1000, false, now)
	case n >= 1e12:
		return fromSeconds(n/1000 - unixNow)
	case millis:
		return fromSeconds(n / 1000)
	case n >= 1e9:
		return fromSeconds(n - unixNow)
	}
	return fromSeconds(n)
}

func fromSeconds(seconds float64) (time.Duration, bool) {
	if seconds < 0 || seconds > longest.Seconds() {
		return 0, false
	}
	return time.Duration(seconds * float64(time.Second)).Round(time.Millisecond), true
}

func spanSeconds(text string) (seconds float64) {
	if strings.Contains(text, ":") {
		for part := range strings.SplitSeq(text, ":") {
			seconds = seconds*60 + toFloat(part)
		}
		return seconds
	}
	for _, part := range spanPart.FindAllStringSubmatch(strings.ToLower(text), -1) {
		seconds += toFloat(part[1]) * unitSeconds(part[2])
	}
	return seconds
}

func unitSeconds(unit string) float64 {
	switch {
	case strings.HasPrefix(unit, "ms"), strings.HasPrefix(unit, "mil"):
		return 0.001
	case unit[0] == 'm':
		return 60
	case unit[0] == 'h':
		return 3600
	case unit[0] == 'd':
		return 86400
	}
	return 1
}

// toFloat is for digits that a pattern has matched.
func toFloat(digits string) float64 {
	n, _ := strconv.ParseFloat(digits, 64)
	return n
}
