package e2e

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"toolproxy/internal/tool"
)

const passKey, passSecret = "proxy-key-0123", "upstream-secret-0123"

// startPassthrough serves an API's /base as the upstream "api". More is further YAML of that upstream.
func startPassthrough(t *testing.T, apiURL, more string) *proxy {
	return startProxy(t, fmt.Sprintf(`
clients:
  agent: {key: %s, admin: true}
  reader: {key: reader-key-0123, tools: [get_*]}
limits: {max_request_bytes: 100000}
upstreams:
  plain: {url: %[2]s, tools: {get_plain: {path: /}}}
  api:
    url: %[2]s/base
    passthrough: on
    headers: {X-Secret: "${SECRET}"}
    retry: {base_delay: 1ms}
    %s
`, passKey, apiURL, more), "SECRET="+passSecret).as(passKey)
}

// open sends a request as it is given, and follows no redirect.
func (p *proxy) open(method, target string, body io.Reader, header http.Header) *http.Response {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), method, p.URL+target, body)
	if err != nil {
		p.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+p.Key)
	maps.Copy(request.Header, header)
	reply, err := httpClient.Transport.RoundTrip(request)
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { reply.Body.Close() })
	return reply
}

// wantReply checks a status, and headers that come as name, value, name, value.
func wantReply(t *testing.T, reply response, status int, headers ...string) {
	t.Helper()
	ok := reply.StatusCode == status && reply.Header.Get("Toolproxy-Id") != ""
	for i := 0; i < len(headers); i += 2 {
		ok = ok && reply.Header.Get(headers[i]) == headers[i+1]
	}
	if !ok {
		t.Errorf("want %d with %q, got %d %v %.500s", status, headers, reply.StatusCode, reply.Header, reply.Text)
	}
}

func TestPassedRequestsAndRepliesArriveUnchanged(t *testing.T) {
	t.Parallel()
	type message struct {
		status int
		header http.Header
		body   []byte
	}
	var next atomic.Pointer[message]
	api := startAPI(t, func(_ int, w http.ResponseWriter, _ *http.Request) {
		reply := next.Load()
		w.Header()["Content-Type"] = nil
		maps.Copy(w.Header(), reply.header)
		w.WriteHeader(reply.status)
		w.Write(reply.body)
	})
	p := startPassthrough(t, api.URL, "breaker: {failure_threshold: 1000}")
	random := rand.New(rand.NewPCG(29, 1))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	some := func(choices ...string) (text string) {
		for range random.IntN(5) {
			text += pick(choices...)
		}
		return text
	}
	generate := func() message {
		m := message{header: http.Header{"Date": {"Thu, 01 Jan 2026 00:00:00 GMT"}}}
		for range random.IntN(5) {
			m.header.Add(pick("X-One", "X-Two", "Accept", "Cookie", "Set-Cookie", "Etag", "Content-Language"), "v"+some("a", " b", ",", `"q"`, ";c=d", "é"))
		}
		if contentType := pick("", "application/json", "text/plain; charset=latin1", "image/png", "text/event-stream"); contentType != "" {
			m.header.Set("Content-Type", contentType)
		}
		m.body = make([]byte, []int{0, 1, 300, 300, 20_000, 99_000, 1_200_000}[random.IntN(7)])
		rand.NewChaCha8([32]byte{byte(random.Uint32())}).Read(m.body)
		if random.IntN(3) == 0 {
			m.body = []byte(pick("\uFEFF{ \"b\":1.0, \"b\":\"\\u00e9\" }\r\n", "[1e999,", `{"a": 12345678901234567890}`))
		}
		return m
	}
	for range 150 {
		request, reply := generate(), generate()
		reply.status = []int{200, 200, 201, 202, 206, 301, 307, 400, 404, 409, 418, 500}[random.IntN(12)]
		if random.IntN(2) == 0 {
			reply.header.Set("Content-Length", strconv.Itoa(len(reply.body)))
		}
		next.Store(&reply)
		method := pick("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND")
		target := "/" + some("a", "B/", "/", "%2F", "%2f", "%20", "%C3%A9", "%41", "%25", ";v=1", ":x", "@", "+", "a.b", "[0]")
		if query := some("a=1", "&", "a=%2B+", ";b", "session=s", "%zz", "c[]=", "?", "|"); query != "" {
			target += "?" + query
		}
		request.header["User-Agent"], request.header["Accept-Encoding"] = []string{"sdk/1"}, []string{pick("gzip, deflate", "identity")}
		var body io.Reader = bytes.NewReader(request.body)
		if random.IntN(3) == 0 && len(request.body) > 0 {
			body = io.MultiReader(body) // of no declared length
		}

		got := p.open(method, "/v1/http/api"+target, body, request.header)
		gotBody, err := io.ReadAll(got.Body)
		maps.DeleteFunc(got.Header, func(name string, _ []string) bool {
			return strings.HasPrefix(name, "Toolproxy-") || strings.HasSuffix(name, "-Should-Retry") || name == "Content-Length" && reply.header[name] == nil
		})
		if err != nil || got.StatusCode != reply.status || !reflect.DeepEqual(got.Header, reply.header) || !bytes.Equal(gotBody, reply.body) {
			t.Fatalf("%s %s: the reply %d %v of %d bytes became %d %v %.300q, %v", method, target, reply.status, reply.header, len(reply.body), got.StatusCode, got.Header, gotBody, err)
		}
		seen := api.Requests()[len(api.Requests())-1]
		request.header.Set("X-Secret", passSecret)
		seen.Header.Del("Content-Length")
		if seen.Method != method || seen.URI != "/base"+target || !reflect.DeepEqual(seen.Header, request.header) || seen.Body != string(request.body) {
			t.Fatalf("%s %s %v of %d bytes became %s %s %v of %d", method, target, request.header, len(request.body), seen.Method, seen.URI, seen.Header, len(seen.Body))
		}
	}
}

func TestThePassthroughTakesItsKeyFromAnySDKAndKeepsIt(t *testing.T) {
	t.Parallel()
	api := startAPI(t, func(int, http.ResponseWriter, *http.Request) {})
	p := startPassthrough(t, api.URL, `query: {appid: "${SECRET}"}`).as("")
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	for _, place := range [][]string{
		{"", "Authorization", "Bearer " + passKey}, {"", "Authorization", "token " + passKey}, {"", "Authorization", passKey},
		{"", "Authorization", basic(passKey + ":")}, {"", "Authorization", basic("me:" + passKey)},
		{"", "X-Api-Key", passKey, "Sec-Fetch-Mode", "cors"}, {"", "Private-Token", passKey}, {"", "X-Secret", passKey},
		{"&key=" + passKey}, {"&appid=" + passKey},
		{"&appid=other", "Authorization", "Bearer " + passKey, "X-Copy", passKey, "X-Secret", "other", "X-Session-Id", "s", "X-User-Id", "u"},
	} {
		wantReply(t, p.do("GET", "/v1/http/api/x?a=1"+place[0], "", place[1:]...), 200, "Toolproxy-Attempts", "1", "Toolproxy-Type", "")
		seen := api.Requests()[len(api.Requests())-1]
		want := http.Header{"Content-Type": {"application/json"}, "X-Secret": {passSecret}, "Accept-Encoding": {"gzip"}, "User-Agent": {"Go-http-client/1.1"}}
		if seen.Header.Del("Sec-Fetch-Mode"); seen.URI != "/base/x?a=1&appid="+passSecret || !reflect.DeepEqual(seen.Header, want) {
			t.Errorf("with %q, the upstream got %s %v", place, seen.URI, seen.Header)
		}
	}
	sent := len(api.Requests())
	wantReply(t, p.do("GET", "/v1/http/api/x", "", "X-Api-Key", "wrong"), 401, "Toolproxy-Type", "auth", "Toolproxy-Attempts", "0")
	p = p.as(passKey)
	wantReply(t, p.do("POST", "/v1/http/api/x", `{"api_key": "`+passKey+`"}`), 400, "Toolproxy-Action", "fix")
	wantReply(t, p.do("GET", "/v1/http/api/%2e%2e/x", ""), 400)
	wantReply(t, p.do("GET", "/v1/http/plain/", ""), 404)
	wantReply(t, p.as("reader-key-0123").do("GET", "/v1/http/api/x", ""), 403)
	if len(api.Requests()) != sent {
		t.Errorf("a refused request was sent: %v", api.Requests()[sent:])
	}
}

func TestTheProxysKeyIsNotPassedOnInAnEscapedForm(t *testing.T) {
	t.Parallel()
	const key = "proxy/key+0123="
	api := startAPI(t, func(int, http.ResponseWriter, *http.Request) {})
	p := startProxy(t, fmt.Sprintf("upstreams: {api: {url: %q, passthrough: on}}", api.URL), "TOOLPROXY_API_KEY="+key).as(key)
	wantReply(t, p.do("GET", "/v1/http/api/bot"+url.PathEscape(key), ""), 400)
	wantReply(t, p.do("POST", "/v1/http/api/x", "api_key="+url.QueryEscape(key)), 400)
	wantReply(t, p.do("POST", "/v1/http/api/x", `{"api_key": "proxy\/key+0123="}`), 400)
	wantReply(t, p.do("POST", "/v1/http/api/x", "a=proxy%2Fkey&b=0123"), 200)
	if sent := api.Requests(); len(sent) != 1 {
		t.Errorf("the upstream got %v", sent)
	}
}

func TestAPassedRequestTakesTheWayOfAnyCall(t *testing.T) {
	t.Parallel()
	var flaky atomic.Int32
	api := startAPI(t, func(n int, w http.ResponseWriter, r *http.Request) {
		switch w.Header().Set("X-Request", strconv.Itoa(n)); r.URL.Path {
		case "/base/flaky":
			if flaky.Add(1)%2 == 1 {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		case "/base/down":
			w.Header().Set("X-Should-Retry", "true")
			w.WriteHeader(http.StatusInternalServerError)
		case "/base/later":
			w.Header().Set("Retry-After", "50")
			w.WriteHeader(http.StatusTooManyRequests)
		case "/base/missing":
			w.WriteHeader(http.StatusNotFound)
		case "/base/hangs":
			<-r.Context().Done()
		case "/base/drops":
			panic(http.ErrAbortHandler)
		}
		fmt.Fprintf(w, `{"n": %d}`, n)
	})
	p := startPassthrough(t, api.URL, `breaker: {failure_threshold: 1000}
    tools:
      search: {method: POST, path: /flaky, effect: read, select: .nothing, respond_within: 1ms}
      get_cached: {path: "/cached/{id}", cache: {ttl: 1h}}
      hang: {path: /hangs, timeout: 50ms, retry: off}
      pay: {method: PATCH, path: /flaky, effect: write, idempotency_header: Idempotency-Key}`)
	const at = "/v1/http/api"
	last := func() string { return strconv.Itoa(len(api.Requests())) }

	wantReply(t, p.do("GET", at+"/flaky", ""), 200, "Toolproxy-Attempts", "2")
	if reply := p.do("POST", at+"/flaky", "{}"); reply.Text != `{"n": 4}` || p.metric(`toolproxy_calls_total{outcome="ok",tool="search"}`) != 1 {
		t.Errorf("a tool's route gave %s\n%s", reply.Text, p.Log())
	}
	wantReply(t, p.do("PATCH", at+"/flaky", "{}"), 200, "Toolproxy-Attempts", "2")
	if first, second := api.Requests()[4].Header.Get("Idempotency-Key"), api.Requests()[5].Header.Get("Idempotency-Key"); first == "" || first != second {
		t.Errorf("the attempts carried the keys %q and %q", first, second)
	}
	reply := p.do("GET", at+"/down", "")
	wantReply(t, reply, 500, "X-Request", last(), "Toolproxy-Attempts", "3", "Toolproxy-Type", "server", "Toolproxy-Action", "retry", "X-Should-Retry", "false")
	wantReply(t, p.do("POST", at+"/down", "{}"), 500, "Toolproxy-Attempts", "1", "Toolproxy-Action", "verify", "Toolproxy-Executed", "unknown", "X-Should-Retry", "false")
	wantReply(t, p.do("POST", at+"/drops", "{}"), 502, "Toolproxy-Executed", "unknown", "X-Should-Retry", "false", "Retry-After", "")
	if reply = p.do("GET", at+"/hangs", ""); !strings.Contains(reply.Text, `"type":"transient"`) || reply.Header.Get("Retry-After") == "" {
		t.Errorf("a timeout gave %v %s", reply.Header, reply.Text)
	}
	wantReply(t, reply, 504)

	t.Run("a key replays the reply", func(t *testing.T) {
		for path, status := range map[string]int{"/orders": 200, "/down": 500} {
			first := p.do("POST", at+path, `{"a":1,"b":2}`, "Idempotency-Key", path, "X-Try", "1")
			again := p.do("POST", at+path, `{"b": 2, "a": 1}`, "Idempotency-Key", path, "X-Try", "2")
			if wantReply(t, again, status, "X-Request", last(), "Toolproxy-Replayed", "true"); again.Text != first.Text {
				t.Errorf("%s was replayed as %s", first.Text, again.Text)
			}
			wantReply(t, p.do("POST", at+path, `{"a":3}`, "Idempotency-Key", path), 422)
		}
		wantReply(t, p.do("POST", at+"/orders", `{"a":1,"b":2}`, "Idempotency-Key", "/orders", tool.UserHeader, "ann"), 200, "Toolproxy-Replayed", "")
	})
	t.Run("a session stops a loop", func(t *testing.T) {
		for range 3 {
			wantReply(t, p.do("GET", at+"/missing", "", "X-Session-Id", "s"), 404)
		}
		wantReply(t, p.do("GET", at+"/missing", "", "X-Session-Id", "s"), 409, "Toolproxy-Type", "blocked", "Toolproxy-Action", "ask_user")
		wantReply(t, p.do("GET", at+"/missing?other", "", "X-Session-Id", "s"), 404)
	})
	t.Run("the cache", func(t *testing.T) {
		p := p.as("reader-key-0123")
		p.invoke(`{"tool": "get_cached", "arguments": {"id": "1"}}`)
		wantReply(t, p.do("GET", at+"/cached/1", ""), 200, "Toolproxy-Source", "")
		wantReply(t, p.do("GET", at+"/cached/1", ""), 200, "Toolproxy-Source", "cache", "X-Request", last())
		wantReply(t, p.do("GET", at+"/cached/1", "", "Accept-Language", "de"), 200, "Toolproxy-Source", "")
	})
	wantReply(t, p.do("GET", at+"/later", ""), 429, "Retry-After", "50", "Toolproxy-Action", "wait", "X-Should-Retry", "")
	if metrics := p.do("GET", "/metrics", "").Text; strings.Contains(metrics, "missing") || !strings.Contains(metrics, `tool="(passthrough)"`) {
		t.Errorf("requests that match no tool do not share one label:\n%s", metrics)
	}
}

func TestPassedLinksStayOnTheProxy(t *testing.T) {
	t.Parallel()
	api := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", r.Header.Get("X-To"))
		w.Header().Set("Link", fmt.Sprintf(`<%s>; rel="next", <https://example.com/a,b>; rel="help"`, r.Header.Get("X-To")))
		w.WriteHeader(http.StatusFound)
	})
	p := startPassthrough(t, api.URL, `query: {appid: "${SECRET}"}`)
	base := p.URL + "/v1/http/api"
	for to, want := range map[string]string{
		api.URL + "/base/a%2Fb?page=2&appid=" + passSecret + "#top": base + "/a%2Fb?page=2#top",
		"/base":                    base,
		"../up":                    base + "/up",
		"?page=2":                  "",
		"/basement":                api.URL + "/basement",
		"https://example.com/base": "",
	} {
		want = cmp.Or(want, to)
		got := p.open("GET", "/v1/http/api/x/y", nil, http.Header{"X-To": {to}})
		wantReply(t, response{Response: got}, 302, "Location", want, "Link", "<"+want+`>; rel="next", <https://example.com/a,b>; rel="help"`, "Toolproxy-Type", "")
	}
	got := p.open("GET", "/v1/http/api/x", nil, http.Header{"X-To": {"/base/z"}, "X-Forwarded-Proto": {"https"}, "X-Forwarded-Host": {"proxy.example"}})
	wantReply(t, response{Response: got}, 302, "Location", "https://proxy.example/v1/http/api/z")
}

func TestAStoppingProxyEndsItsStreams(t *testing.T) {
	t.Parallel()
	api := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	p := startProxy(t, fmt.Sprintf("limits: {request_timeout: 2s}\nupstreams: {api: {url: %q, passthrough: on}}", api.URL))
	stream := p.open("GET", "/v1/http/api", nil, nil)
	if code := p.stop(); code != 0 || stream.StatusCode != http.StatusOK {
		t.Errorf("the stream began with %d, and the proxy ended with %d", stream.StatusCode, code)
	}
	if _, err := io.ReadAll(stream.Body); err == nil {
		t.Error("a stream that was broken off seems whole")
	}
}

func TestAPassedWriteIsHeardOutAfterItsTimeout(t *testing.T) {
	t.Parallel()
	commit := make(chan bool)
	api := startAPI(t, func(_ int, w http.ResponseWriter, _ *http.Request) {
		<-commit
		w.WriteHeader(http.StatusCreated)
		io.WriteString(w, `{"id": 7}`)
	})
	p := startPassthrough(t, api.URL, "timeout: 500ms\n    deadline: 1m")
	for _, name := range []string{"X-Session-Id", "Idempotency-Key"} {
		wantReply(t, p.do("POST", "/v1/http/api/orders", "{}", name, "1"), 504, "Toolproxy-Executed", "unknown", "X-Should-Retry", "false")
		commit <- true
		again := p.do("POST", "/v1/http/api/orders", "{}", name, "1")
		if wantReply(t, again, 201, "Toolproxy-Replayed", "true"); again.Text != `{"id": 7}` {
			t.Errorf("with %s, the repeat got %s", name, again.Text)
		}
	}
}

func TestAPassedRequestCarriesOnlyItsUsersCredential(t *testing.T) {
	t.Parallel()
	api := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%q", r.Header.Get("Authorization"))
	})
	p := startProxy(t, fmt.Sprintf(`upstreams:
  forge: {url: %[1]q, passthrough: on, headers: {Authorization: "token ${header:X-Forge-Token}"}}
  other: {url: %[1]q, passthrough: on}`, api.URL))
	wantReply(t, p.do("GET", "/v1/http/forge/me", "", tool.UserHeader, "ann"), 403, "Toolproxy-Attempts", "0")
	reply := p.do("GET", "/v1/http/forge/me", "", tool.UserHeader, "ann", "X-Forge-Token", passSecret)
	p.do("GET", "/v1/http/other/me", "", tool.UserHeader, "ann", "X-Forge-Token", passSecret)
	sent := api.Requests()
	if reply.Text != `"token [redacted]"` || sent[0].Header.Get("Authorization") != "token "+passSecret || strings.Contains(fmt.Sprint(sent[1]), passSecret) {
		t.Errorf("the caller got %s, and the upstreams %v", reply.Text, sent)
	}
}

func TestPassedStreams(t *testing.T) {
	t.Parallel()
	goOn := make(chan bool)
	var starts atomic.Int32
	api := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		w.Header().Set("Content-Type", cmp.Or(query.Get("type"), "text/plain"))
		w.Header().Set("X-Echo", r.Header.Get("X-Secret"))
		switch flush := http.NewResponseController(w).Flush; r.URL.Path {
		case "/base/events":
			if flush(); starts.Add(1)%2 == 1 && query.Has("stumble") {
				panic(http.ErrAbortHandler)
			}
			io.WriteString(w, "data: 1\ndata: "+passSecret[:7])
			if flush(); !<-goOn {
				panic(http.ErrAbortHandler)
			}
			io.WriteString(w, passSecret[7:]+"\n")
			w.Header().Set(http.TrailerPrefix+"X-Sum", "2")
		case "/base/echo":
			size, _ := strconv.Atoi(query.Get("size"))
			text := []byte(strings.Repeat("x", size) + passSecret)
			if query.Has("gzip") {
				var packed bytes.Buffer
				packer, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
				packer.Write(text)
				packer.Close()
				text = packed.Bytes()
				w.Header().Set("Content-Encoding", "gzip")
			}
			w.Header().Set("Content-Length", strconv.Itoa(len(text)))
			w.Write(text)
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	p := startPassthrough(t, api.URL, "")

	firstLine := func(query string) (*http.Response, *bufio.Reader) {
		t.Helper()
		reply := p.open("GET", "/v1/http/api/events?"+query, nil, nil)
		lines := bufio.NewReader(reply.Body)
		if line, err := lines.ReadString('\n'); line != "data: 1\n" {
			t.Fatalf("%s: the first line is %q, %v", query, line, err)
		}
		return reply, lines
	}
	for _, query := range []string{"type=text/event-stream&stumble", "type=text/plain", "type=application/json"} {
		reply, lines := firstLine(query)
		goOn <- true
		if rest, err := io.ReadAll(lines); string(rest) != "data: [redacted]\n" || err != nil || reply.Trailer.Get("X-Sum") != "2" {
			t.Errorf("%s: the rest is %q, %v, with %v", query, rest, err, reply.Trailer)
		}
	}
	_, lines := firstLine("type=text/event-stream")
	goOn <- false
	if rest, err := io.ReadAll(lines); err == nil || starts.Load() != 5 {
		t.Errorf("a stream that broke off ended with %q, %v, after %d starts in all", rest, err, starts.Load())
	}

	for _, query := range []string{"size=10", "size=10&gzip", "size=2000000", "size=2000000&gzip", "size=10&type=application/octet-stream"} {
		reply := p.do("GET", "/v1/http/api/echo?"+query, "")
		values, _ := url.ParseQuery(query)
		size, _ := strconv.Atoi(values.Get("size"))
		if wantReply(t, reply, 200, "X-Echo", "[redacted]"); strings.TrimRight(reply.Text, "*") != strings.Repeat("x", size)+"[redacted]" {
			t.Errorf("%s: %d bytes that end in %q", query, len(reply.Text), reply.Text[max(0, len(reply.Text)-40):])
		}
	}
	wantReply(t, p.do("POST", "/v1/http/api/echo?size=2000000", "", "Idempotency-Key", "k"), 200)
	wantReply(t, p.do("POST", "/v1/http/api/echo?size=2000000", "", "Idempotency-Key", "k"), 409, "Toolproxy-Executed", "yes")

	before := len(api.Requests())
	reply, err := p.try(context.Background(), "PUT", "/v1/http/api/upload", strings.Repeat("x", 300_000))
	if sent := api.Requests()[before:]; err != nil || reply.StatusCode != http.StatusServiceUnavailable || len(sent) != 1 || len(sent[0].Body) != 300_000 {
		t.Errorf("a large request was sent %d times, and gave %v, %v", len(sent), reply.Response, err)
	}
}

func TestAPassedStreamIsRecordedAsItEnds(t *testing.T) {
	t.Parallel()
	goOn := make(chan bool)
	api := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		io.WriteString(w, "data: 1\n\n")
		http.NewResponseController(w).Flush()
		select {
		case <-goOn:
		case <-r.Context().Done():
		}
		if r.URL.Path == "/base/breaks" {
			panic(http.ErrAbortHandler)
		}
	})
	p := startPassthrough(t, api.URL, "")
	for _, c := range []struct{ method, path, want string }{
		{"GET", "/ends", "ok  "}, {"GET", "/is-left", "ok  "}, {"GET", "/breaks", "error transient "}, {"POST", "/breaks", "error transient yes"},
	} {
		reply := p.open(c.method, "/v1/http/api"+c.path, nil, nil)
		if c.path != "/is-left" {
			goOn <- true
			io.Copy(io.Discard, reply.Body)
		}
		reply.Body.Close()
		id := reply.Header.Get("Toolproxy-Id")
		eventually(t, "the call's log line", func() bool { return strings.Contains(p.Log(), id) })
		eventually(t, "the call's history", func() bool { _, found := p.story(id); return found.StatusCode == http.StatusOK })
		if record, found := p.story(id); fmt.Sprint(record.Status, " ", record.Type, " ", record.Executed) != c.want {
			t.Errorf("%s %s: %s", c.method, c.path, found.Text)
		}
	}
	ok, broken := p.metric(`toolproxy_calls_total{outcome="ok",tool="(passthrough)"}`), p.metric(`toolproxy_calls_total{outcome="transient",tool="(passthrough)"}`)
	if ok != 2 || broken != 2 || strings.Count(p.Log(), "the stream broke off") != 2 {
		t.Errorf("%v ok and %v broken, and the log:\n%s", ok, broken, p.Log())
	}
}

func TestOnlyTheProxysOwnTimeoutIsA504(t *testing.T) {
	t.Parallel()
	tokens := startAPI(t, func(_ int, w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "the database timed out", http.StatusInternalServerError)
	})
	p := startPassthrough(t, tokens.URL, fmt.Sprintf("oauth2: {token_url: %q, client_id: me, client_secret: a-client-secret}", tokens.URL))
	reply := p.do("GET", "/v1/http/api/x", "")
	if wantReply(t, reply, http.StatusBadGateway); !strings.Contains(reply.Text, "the database timed out") {
		t.Errorf("the reply is %s", reply.Text)
	}
}
