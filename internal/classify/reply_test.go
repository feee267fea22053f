package classify

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"toolproxy/internal/tool"
)

var now = time.Date(2030, 5, 1, 12, 0, 0, 0, time.UTC)

// response takes headers as "Name: value".
func response(status int, body string, headers ...string) Response {
	r := Response{Status: status, Header: http.Header{}, Body: []byte(body)}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	return r
}

func typeOf(f *tool.Failure) tool.Type {
	if f == nil {
		return good
	}
	return f.Type
}

func TestStatusAlone(t *testing.T) {
	for want, statuses := range map[tool.Type][]int{
		good: {200, 201, 204, 207}, tool.Unknown: {101, 302, 304, 999}, tool.Auth: {401, 403, 407}, tool.Quota: {402},
		tool.InvalidRequest: {400, 404, 409, 413, 422}, tool.RateLimit: {429}, tool.Transient: {408, 504, 524}, tool.Server: {500, 501, 503, 529},
	} {
		for _, status := range statuses {
			if got := typeOf(Reply(response(status, ""), nil, now)); got != want {
				t.Errorf("HTTP %d is %s, want %s", status, got, want)
			}
		}
	}
}

func TestDeliveryFollowsTheStatusWhateverTheBodySays(t *testing.T) {
	for status, want := range map[int]tool.Delivery{200: tool.Reported, 302: tool.Uncertain, 400: tool.Refused, 408: tool.Uncertain, 424: tool.Uncertain, 499: tool.Uncertain, 429: tool.Refused, 500: tool.Uncertain, 503: tool.Uncertain} {
		f := Reply(response(status, `{"error":{"code":429,"message":"Throttled"}}`), nil, now)
		if f.Delivery != want || f.Status != status || !strings.Contains(f.Cause, fmt.Sprint("HTTP ", status)) {
			t.Errorf("HTTP %d: %+v, want delivery %d", status, f, want)
		}
	}
}

func TestATypeFromWordingIsMarkedAsAGuess(t *testing.T) {
	for _, c := range []struct {
		r       Response
		guessed bool
	}{
		{response(400, "Order saved, but the mailer said: rate limit exceeded"), true},
		{response(409, "Another import is in progress"), true},
		{response(400, `{"message":"Oops","retryable":true}`), true},
		{response(200, `{"errors":[{"message":"Internal server error"}]}`), true},
		{response(429, "rate limit exceeded"), false},
		{response(403, "rate limit exceeded", "X-RateLimit-Remaining: 0"), false},
		{response(503, "The request timed out"), false},
		{response(418, "rate limit exceeded"), false},
	} {
		if f := Reply(c.r, mustRules(t, ".status == 418", "transient"), now); f.Guessed != c.guessed || !f.Type.Handling().Retried {
			t.Errorf("%d %s: got %+v", c.r.Status, c.r.Body, f)
		}
	}
}

func TestOnlyACallKnownToBeAtFaultIsToBeFixed(t *testing.T) {
	for status, known := range map[int]bool{200: false, 400: true, 404: true, 409: false, 412: false, 422: true, 424: false} {
		o := tool.Failed(Reply(response(status, `{"error":"No"}`), nil, now))
		if o.Explain(); strings.Contains(o.Message, "Fix the call") != known {
			t.Errorf("HTTP %d: %s", status, o.Message)
		}
	}
}

func TestAFailureKeepsItsBody(t *testing.T) {
	for body, want := range map[string]string{
		"{\n \"message\": \"There\", \"id\": 9007199254740993}": `{"message":"There","id":9007199254740993}`,
		"\x1b[31mno\x1b[0m\nway":                                `"no\nway"`,
		"404":                                                   `"404"`,
		"<html><title>Down</title><script>x()</script>": `"Down"`,
		"\x89PNG\x00": "",
		"":            "",
	} {
		if f := Reply(response(409, body), nil, now); f.Body != want {
			t.Errorf("%q: got %s, want %s", body, f.Body, want)
		}
	}
}

func TestHeaders(t *testing.T) {
	for _, c := range []struct {
		r    Response
		want tool.Type
	}{
		{response(403, "", "Retry-After: 3"), tool.RateLimit},
		{response(403, "", "X-RateLimit-Remaining: 0"), tool.RateLimit},
		{response(403, "", "X-RateLimit-Remaining: 7"), tool.Auth},
		{response(403, "Invalid API key", "X-RateLimit-Remaining: 0"), tool.Auth},
		{response(404, "", "X-RateLimit-Remaining: 0"), tool.InvalidRequest},
		{response(200, "{}", "X-RateLimit-Remaining: 0", "Retry-After: 3"), good},
		{response(429, "", "X-RateLimit-Remaining-Day: 0"), tool.Quota},
		{response(429, "", "X-RateLimit-Remaining-Day: 9", "X-RateLimit-Remaining-Minute: 0"), tool.RateLimit},
		{response(400, "", "X-Amzn-ErrorType: ThrottlingException"), tool.RateLimit},
		{response(400, "", `WWW-Authenticate: Bearer error="invalid_token"`), tool.Auth},
		{response(400, "", `WWW-Authenticate: Bearer error="invalid_request"`), tool.InvalidRequest},
		{response(503, "", "Retry-After: 3", "X-RateLimit-Remaining: 0"), tool.RateLimit},
		{response(503, "", "Retry-After: 3", "X-RateLimit-Remaining: 9"), tool.Server},
		{response(409, "", "Retry-After: 3"), tool.Transient},
		{response(429, "", "X-RateLimit-Type: daily"), tool.Quota},
		{response(429, "", "X-RateLimit-Limit-Day: 500", "X-RateLimit-Type: burst"), tool.RateLimit},
		{response(429, "", `RateLimit: "a";r=5;t=1, "b";r=0;t=9`, `RateLimit-Policy: "a";q=9;w=1, "b";q=90;w=86400`), tool.Quota},
		{response(429, "", `RateLimit: "a";r=0;t=1, "b";r=5;t=9`, `RateLimit-Policy: "a";q=9;w=1, "b";q=90;w=86400`), tool.RateLimit},
		{response(429, "", "X-RateLimit-Remaining: 1, 0", "X-RateLimit-Reset: 1, 9", "X-RateLimit-Policy: 1;w=1, 90;w=86400"), tool.Quota},
	} {
		if got := typeOf(Reply(c.r, nil, now)); got != c.want {
			t.Errorf("%d %v %s: got %s, want %s", c.r.Status, c.r.Header, c.r.Body, got, c.want)
		}
	}
}

func TestOtherEvidence(t *testing.T) {
	for body, want := range map[string]tool.Type{
		`{"error":{"message":"Oops","retryable":true}}`:                    tool.Transient,
		`{"error":{"message":"Oops","retryable":false}}`:                   tool.InvalidRequest,
		`{"why":"Your API key was revoked"}`:                               tool.Auth,
		`{"why":"Your API key was revoked","message":"No such log entry"}`: tool.InvalidRequest,
		`problem=rate_limit_exceeded&advice=wait`:                          tool.RateLimit,
	} {
		if got := typeOf(Reply(response(400, body), nil, now)); got != want {
			t.Errorf("%s: got %s, want %s", body, got, want)
		}
	}
}

func TestTheTimeThatARemedyTakesIsNoWindow(t *testing.T) {
	for message, want := range map[string]tool.Type{
		"Please enable billing. Then wait a few minutes for the change to apply.": tool.Quota,
		"Insufficient credits. A top-up may take a couple of minutes.":            tool.Quota,
		"You are out of credits for the current minute.":                          tool.RateLimit,
		"Out of requests. Try again in a few minutes.":                            tool.RateLimit,
	} {
		if f := Reply(response(403, message), nil, now); f.Type != want {
			t.Errorf("%s: got %+v, want %s", message, f, want)
		}
	}
}

func TestWhichWaitCounts(t *testing.T) {
	const none = -1
	for name, c := range map[string]struct {
		r    Response
		want time.Duration
	}{
		"header before body":       {response(429, `{"retry_after":9}`, "Retry-After: 3"), 3 * time.Second},
		"member before prose":      {response(429, `{"message":"Retry in 2s","retryAfterMs":1500}`), 1500 * time.Millisecond},
		"prose before reset":       {response(429, `Retry in 2s`, "X-RateLimit-Reset: 60"), 2 * time.Second},
		"bad header, good reset":   {response(429, "", "Retry-After: -1", "X-RateLimit-Reset: 60"), time.Minute},
		"a vendor's Retry-After":   {response(429, "", "X-Shop-Retry-After-Seconds: 4"), 4 * time.Second},
		"unit in a member's name":  {response(429, `{"retry_after_minutes":2}`), 2 * time.Minute},
		"a count of retries":       {response(429, `{"retry_count":2}`), none},
		"protobuf duration":        {response(429, `{"retryDelay":{"seconds":20}}`), 20 * time.Second},
		"time before the verb":     {response(429, `Retry 5 seconds later`), 5 * time.Second},
		"the rest of a block":      {response(429, `Blocked for the remaining period of 54 seconds`), 54 * time.Second},
		"a number in words":        {response(429, `Try again in two minutes`), 2 * time.Minute},
		"a vague number":           {response(429, `Try again in a few minutes`), none},
		"a date in prose":          {response(429, `Retry after Wed, 01 May 2030 12:00:07 GMT`), 7 * time.Second},
		"seconds in a code":        {response(429, `{"error":"SLOW_WAIT_12"}`), 12 * time.Second},
		"a number in a code":       {response(429, `{"error":"SLOW_12"}`), none},
		"a window is no wait":      {response(429, `Only 5 calls in 10 seconds`), none},
		"round milliseconds":       {response(429, "", "X-RateLimit-Reset: 60000"), time.Minute},
		"round hours":              {response(429, "", "X-RateLimit-Reset: 18000"), 5 * time.Hour},
		"Unix microseconds":        {response(429, "", fmt.Sprint("X-RateLimit-Reset: ", now.Add(time.Minute).UnixMicro())), time.Minute},
		"stated zero":              {response(503, "", "Retry-After: 0"), 0},
		"clock an hour behind":     {response(429, "", "Date: Wed, 01 May 2030 11:00:00 GMT", "Retry-After: Wed, 01 May 2030 11:00:07 GMT"), 7 * time.Second},
		"reset beside an outage":   {response(500, "", "X-RateLimit-Reset: 60"), none},
		"wait on a bad request":    {response(400, "", "Retry-After: 5"), none},
		"the caller's own setting": {response(429, `{"request":{"wait":30}}`), none},
	} {
		f := Reply(c.r, nil, now)
		if f.HasWait != (c.want != none) || f.HasWait && f.Wait != c.want {
			t.Errorf("%s: got %v (%t), want %v", name, f.Wait, f.HasWait, c.want)
		}
	}
}

func TestUnreadableBodiesGoByStatus(t *testing.T) {
	for name, body := range map[string]string{
		"huge":    `{"error":"rate limit exceeded","pad":"` + strings.Repeat("x", 5<<20) + `"}`,
		"deep":    strings.Repeat(`{"error":`, 5000) + `"rate limit exceeded"` + strings.Repeat("}", 5000),
		"binary":  "\x00\x01rate limit exceeded",
		"cut off": `{"error":{"mess`,
	} {
		f := Reply(response(500, body), nil, now)
		if f.Type != tool.Server {
			t.Errorf("%s: got %s", name, f.Type)
		}
		checkDetail(t, f.Detail)
	}
}

func TestOnlyADeadKeyGivesUpTheTool(t *testing.T) {
	for _, c := range []struct {
		r    Response
		dead bool
	}{
		{response(401, ""), true},
		{response(403, "Invalid API key"), true},
		{response(403, "The token has expired"), true},
		{response(403, "Your account is suspended"), true},
		{response(403, ""), false},
		{response(403, "user must be site admin"), false},
		{response(403, "The access token is missing a scope"), false},
		{response(401, "You have no permission to close issues"), false},
		{response(200, `{"ok":false,"error":"missing_scope"}`), false},
	} {
		if f := Reply(c.r, nil, now); f.Type != tool.Auth || (f.Advice == "") != c.dead {
			t.Errorf("%d %s: got %+v", c.r.Status, c.r.Body, f)
		}
	}
}

func TestDetail(t *testing.T) {
	for text, want := range map[string]string{
		" one \"line\"\n":               `one "line"`,
		"\n  if a {\r\n\tb  = 1 \n":     "  if a {\r\n\tb  = 1 ",
		"over\rwritten\u2028":           "over written",
		"\x1b[31mred\u202e\x00":         "red",
		"caf\xe9":                       "caf\uFFFD",
		strings.Repeat("é", 1000):       strings.Repeat("é", 1000),
		strings.Repeat("é", 3000) + "!": strings.Repeat("é", 497) + "…[cut]…" + strings.Repeat("é", 496) + "!",
	} {
		if got := Detail(text); got != want {
			t.Errorf("Detail(%.20q) = %.20q, want %.20q", text, got, want)
		}
	}
}

func checkDetail(t *testing.T, detail string) {
	t.Helper()
	plain := strings.NewReplacer("\r\n", "", "\n", "", "\t", "").Replace(detail)
	if !utf8.ValidString(detail) || utf8.RuneCountInString(detail) > maxDetail || strings.ContainsFunc(plain, unicode.IsControl) {
		t.Errorf("unfit detail: %.100q", detail)
	}
}

func FuzzReply(f *testing.F) {
	for _, c := range wordingCases {
		f.Add(c.status, "5", c.body)
	}
	f.Add(200, "", `{"":1,"error":{"":[`)
	for _, c := range casesIn2xx {
		f.Add(200, "", c.failure)
	}
	f.Add(200, "", `{"a\`)
	f.Add(503, "1e99", "<html><title>\xff</title>")
	f.Fuzz(func(t *testing.T, status int, header, body string) {
		got := Reply(response(status, body, "Retry-After: "+header, "RateLimit: "+header, "X-RateLimit-Reset: "+header), nil, now)
		if got == nil {
			if status/100 != 2 {
				t.Fatalf("HTTP %d passed for a success", status)
			}
			return
		}
		checkDetail(t, got.Detail)
		if !slices.Contains(tool.Types, got.Type) || got.Wait < 0 || got.Rule == "" || status >= 500 && got.Delivery != tool.Uncertain {
			t.Fatalf("%+v", got)
		}
	})
}

func BenchmarkSuccess(b *testing.B) {
	const item = `{"id":12345,"title":"An error in the rate limit docs","url":"https://example.com/12345","score":0.93}`
	items := func(size int) string { return "[" + strings.Repeat(item+",", size/len(item)-1) + item + "]" }
	var flat strings.Builder
	for i := 0; flat.Len() < 1000; i++ {
		fmt.Fprintf(&flat, `"member_%d":"some ordinary value",`, i)
	}
	for _, c := range [][2]string{
		{"object/1KB", `{"status":"ok","query":"limits","results":` + items(1<<10) + `,"error":null}`},
		{"object/1KB-no-status", `{"results":` + items(1<<10) + `,"query":"limits"}`},
		{"object/1KB-flat", "{" + flat.String() + `"last":1}`},
		{"object/60KB", `{"results":` + items(60<<10) + `}`},
		{"object/1MB", `{"results":` + items(1<<20) + `}`},
		{"object/wrapped", `{"response":{"results":` + items(1<<10) + `}}`},
		{"xml/small", `<?xml version="1.0"?><SearchResponse>` + strings.Repeat("<item>a value</item>", 40) + `</SearchResponse>`},
		{"xml/4KB", `<?xml version="1.0"?><SearchResponse>` + strings.Repeat("<item>a value</item>", 200) + `</SearchResponse>`},
		{"text/line", "The forecast for tomorrow is sunny, with a light breeze from the west."},
		{"array/1KB", items(1 << 10)},
		{"array/1MB", items(1 << 20)},
	} {
		r := response(200, c[1])
		b.Run(c[0], func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if Reply(r, nil, now) != nil {
					b.Fatal("taken for a failure")
				}
			}
		})
	}
}

func BenchmarkFailure(b *testing.B) {
	for name, r := range map[string]Response{
		"typical": response(503, `{"error":{"code":"unavailable","message":"The index is rebuilding. Please come back soon."}}`),
		"wordy":   response(400, wordyErrors()),
		"echo":    withArgument(response(400, wordyErrors()), strings.Repeat("no api key. ", 1<<16)),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Reply(r, nil, now)
			}
		})
	}
}

func wordyErrors() string {
	var list []string
	for i := range 60 {
		list = append(list, fmt.Sprintf(`{"message":"%d %s"}`, i, strings.Repeat("no api ", 110)))
	}
	return `{"errors":[` + strings.Join(list, ",") + `]}`
}
