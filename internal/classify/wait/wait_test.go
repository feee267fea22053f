package wait

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

var now = time.Unix(1900000000, 0) // 2030-03-17T17:46:40Z

const none = -1

func check(t *testing.T, input string, want float64) func(time.Duration, bool) {
	return func(got time.Duration, ok bool) {
		t.Helper()
		if ok != (want != none) || ok && got.Seconds() != want {
			t.Errorf("%q: got %v (%t), want %gs", input, got, ok, want)
		}
	}
}

var values = map[string]float64{
	"0": 0, " 7 ": 7, "2.5": 2.5, "1900000030": 30, "1900000030.5": 30.5, "1900000000250": 0.25,
	"6m0s": 360, "250ms": 0.25, "1d2h": 93600, "PT1M30S": 90, "01:00:05": 3605, "2 minutes": 120,
	"Sun, 17 Mar 2030 17:47:00 GMT": 20, "2030-03-17T18:47:00+01:00": 20, "2030-03-17 17:47:00 UTC": 20, "2030-03-17T17:47Z": 20,
	"": none, "-5": none, "soon": none, "NaN": none, "1e3": none, "999999999": none, "99999999999999999999999": none,
	"1899999000": none, "Sun, 17 Mar 2030 17:00:00 GMT": none, "9999-01-01T00:00:00Z": none,
}

func TestParse(t *testing.T) {
	for value, want := range values {
		check(t, value, want)(Parse("Retry-After", value, now))
	}
	for name, want := range map[string]float64{"retry_after_ms": 0.5, "retryAfterMs": 0.5, "X-Ratelimit-Reset-Items": 500} {
		check(t, name, want)(Parse(name, "500", now))
	}
}

var prose = map[string]float64{
	"Please try again in 1m30.5s.": 90.5, "Retry in 20ms": 0.02, "retry after 35": 35, "Wait 2 hours and 5 minutes first": 7500,
	"Try again in a minute": 60, "Expected available in 56 seconds.": 56, "Resets at 2030-03-17T17:47:40Z.": 60,
	"IP banned until 1900000060000.": 60, "Quota will be replenished in 00:10:00.": 600,
	"Only 100 calls in 60 seconds": none, "Wait a few minutes": none, "Try again in 2 months": none, "cpu=250m": none,
	"Wait two more minutes": 120, "Retry after 3 more attempts": none,
	"Please wait 1,800 seconds": 1800, "Retry after 1,500 ms": 1.5, "Retry after 35, please": 35, "Try again in 1,5 s": none,
	"Try again at 12:30:00": none, "Retry after 18:00:00 UTC": none, "Blocked until 6:15:00 PM": none,
	"Try again on 2030-03-17 at 17:47:40 UTC": 60,
	"Retry after 3 attempts":                  none, "Try again in -5 seconds": none,
}

func TestInText(t *testing.T) {
	for text, want := range prose {
		check(t, text, want)(InText(text, now))
	}
}

func header(lines string) http.Header {
	h := http.Header{}
	for line := range strings.SplitSeq(lines, "|") {
		name, value, _ := strings.Cut(line, ": ")
		h.Add(name, value)
	}
	return h
}

func TestRetryAfterPrefersMilliseconds(t *testing.T) {
	check(t, "both", 1.2)(RetryAfter(header("Retry-After: 2|retry-after-ms: 1200"), now))
}

func TestReset(t *testing.T) {
	for lines, want := range map[string]float64{
		"X-RateLimit-Reset: 1900000045":                    45,
		"X-RateLimit-Reset: Sun, 17 Mar 2030 17:47:00 GMT": 20,
		"X-RateLimit-Reset-Requests: 1s|X-RateLimit-Remaining-Requests: 80|X-RateLimit-Reset-Tokens: 6m|X-RateLimit-Remaining-Tokens: 0": 360,
		"X-RateLimit-Reset: 1, 90000|X-RateLimit-Remaining: 0, 700":                                                                      1,
		`RateLimit: "burst";r=0;t=5, "hour";r=0;t=900, "day";r=9;t=80000`:                                                                900,
		"RateLimit: limit=10, remaining=0, reset=8":                                                                                      8,
		"X-RateLimit-Reset: 3000|X-RateLimit-Remaining: 4000|X-RateLimit-Limit: 5000":                                                    none,
		"X-Password-Reset: 30": none,
	} {
		check(t, lines, want)(ReadLimits(header(lines)).Reset(now))
	}
}

func FuzzWait(f *testing.F) {
	for _, seeds := range []map[string]float64{values, prose} {
		for seed := range seeds {
			f.Add(seed)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		inRange := func(d time.Duration, ok bool) {
			if d < 0 || d > longest || !ok && d != 0 {
				t.Fatalf("%q gave %v (%t)", text, d, ok)
			}
		}
		inRange(Parse("ms", text, now))
		inRange(InText(text, now))
		inRange(ReadLimits(http.Header{"Ratelimit": {text}, "X-Ratelimit-Reset": {text}, "X-Ratelimit-Remaining": {text}}).Reset(now))
	})
}
