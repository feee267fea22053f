package wait

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// retryHeaders are in order of precision.
var retryHeaders = []string{
	"Retry-After-Ms", "X-Ms-Retry-After-Ms", "Retry-After", "X-Retry-In",
	"X-Rate-Limited-For", "X-Ratelimit-Wait", "X-Ratelimit-Next", "X-Ratelimit-Retry",
}

var (
	limitHeader = regexp.MustCompile(`(?i)limit|quota|rate|throttl|request`)
	blameHeader = regexp.MustCompile(`(?i)limit-(type|problem|reason|exceeded|violated)$`)
	resetWord   = regexp.MustCompile(`(?i)resets?(-(after|at|in|time|ms|seconds))*`)
	longName    = regexp.MustCompile(`(?i)day|daily|week|month|quota`)
	ietfField   = regexp.MustCompile(`\b(r|remaining|t|reset)=(\d+)`)
	ietfWindow  = regexp.MustCompile(`\bw(?:indow)?=(\d+)`)
)

// Clock is the upstream's own time, so that a clock that is off does not
// stretch or shrink a wait that is given as a moment.
func Clock(h http.Header, now time.Time) time.Time {
	if sent, err := http.ParseTime(h.Get("Date")); err == nil {
		return sent
	}
	return now
}

// RetryAfter reads Retry-After and its variants.
func RetryAfter(h http.Header, now time.Time) (time.Duration, bool) {
	variants := slices.DeleteFunc(slices.Sorted(maps.Keys(h)), func(name string) bool { return !strings.Contains(name, "Retry-After") })
	for _, name := range slices.Concat(retryHeaders, variants) {
		if d, ok := Parse(name, h.Get(name), now); ok {
			return d, true
		}
	}
	return 0, false
}

// Limits are the rate limits that a reply's headers describe.
type Limits []limit

// limit is one of them, as text. Any part may be missing.
type limit struct{ name, size, remaining, reset, policy string }

// ReadLimits reads X-RateLimit-Reset and its many variants, and the IETF's RateLimit.
func ReadLimits(h http.Header) (found Limits) {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		switch lower := strings.ToLower(name); {
		case lower == "ratelimit":
			found = append(found, ietfLimits(strings.Join(h[name], ","), strings.Join(h["Ratelimit-Policy"], ","))...)
		case !limitHeader.MatchString(name):
		case resetWord.MatchString(name):
			found = append(found, limitsBeside(h, name)...)
		case strings.Contains(lower, "remaining"):
			found = append(found, limit{name: name, remaining: h.Get(name)})
		}
	}
	return found
}

// Reset is the time until the limit that was hit starts afresh: the last reset
// among the spent limits, else the first among those that may be spent. A limit
// with plenty left is not the one that refused the call.
func (limits Limits) Reset(now time.Time) (time.Duration, bool) {
	var spent, low []time.Duration
	for _, l := range limits {
		d, ok := Parse(l.name, l.reset, now)
		if l.looksLikeMillis() {
			d /= 1000
		}
		remaining, err := strconv.ParseFloat(l.remaining, 64)
		switch {
		case !ok:
		case err == nil && remaining <= 0:
			spent = append(spent, d)
		case err != nil, remaining <= max(1, toFloat(l.size)/10):
			low = append(low, d)
		}
	}
	switch {
	case len(spent) > 0:
		return slices.Max(spent), true
	case len(low) > 0:
		return slices.Min(low), true
	}
	return 0, false
}

// looksLikeMillis is true for a reset such as 60000: a round number of seconds
// as milliseconds, but no round number of hours as seconds.
func (l limit) looksLikeMillis() bool {
	n, err := strconv.Atoi(strings.TrimSpace(l.reset))
	return err == nil && n >= 5000 && n < 1e6 && n%1000 == 0 && n%3600 != 0 &&
		l.policy == "" && !inMillis.MatchString(l.name) && !longName.MatchString(l.name)
}

// Spent returns the names of the limits that have nothing left, and the longest
// window that a policy header gives for one of them.
func (limits Limits) Spent() (names []string, window time.Duration) {
	for _, l := range limits {
		if remaining, err := strconv.ParseFloat(l.remaining, 64); err != nil || remaining != 0 {
			continue
		}
		names = append(names, l.name)
		if match := ietfWindow.FindStringSubmatch(l.policy); match != nil {
			d, _ := fromSeconds(toFloat(match[1]))
			window = max(window, d)
		}
	}
	return names, window
}

// Blamed returns the values of headers such as X-RateLimit-Type, which name the limit that was hit.
func Blamed(h http.Header) (names []string) {
	for name := range h {
		if blameHeader.MatchString(name) {
			names = append(names, h.Get(name))
		}
	}
	return names
}

// limitsBeside pairs X-RateLimit-Reset-Tokens with X-RateLimit-Remaining-Tokens,
// and so on. Each header may list several limits: "1, 86400".
func limitsBeside(h http.Header, reset string) (found []limit) {
	resets := []string{h.Get(reset)}
	if first, _, _ := strings.Cut(resets[0], ","); wholeNumber.MatchString(first) { // not a date's comma
		resets = strings.Split(resets[0], ",")
	}
	beside := func(word string) []string { return strings.Split(h.Get(resetWord.ReplaceAllString(reset, word)), ",") }
	sizes, remaining, policies := beside("limit"), beside("remaining"), beside("policy")
	for i := range min(len(resets), 10) {
		found = append(found, limit{reset, item(sizes, i), item(remaining, i), resets[i], item(policies, i)})
	}
	return found
}

func item(list []string, i int) string {
	if i >= len(list) {
		return ""
	}
	return strings.TrimSpace(list[i])
}

// ietfLimits reads `"burst";r=0;t=5, "daily";r=90;t=3600`, and the earlier
// drafts' `limit=100, remaining=0, reset=5`.
func ietfLimits(header, policyHeader string) (found []limit) {
	policies := []string{header}
	if strings.Contains(header, ";") {
		policies = strings.SplitN(header, ",", 10)
	}
	for _, policy := range policies {
		name, _, _ := strings.Cut(policy, ";")
		l := limit{name: name}
		if _, described, found := strings.Cut(policyHeader, strings.TrimSpace(name)+";"); found {
			l.policy, _, _ = strings.Cut(described, ",")
		}
		for _, field := range ietfField.FindAllStringSubmatch(policy, 2) {
			if field[1] == "r" || field[1] == "remaining" {
				l.remaining = field[2]
			} else {
				l.reset = field[2]
			}
		}
		found = append(found, l)
	}
	return found
}
