package httpapi

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"toolproxy/internal/buffer"
	"toolproxy/internal/catalog"
	"toolproxy/internal/config"
	"toolproxy/internal/jsontree"
	"toolproxy/internal/redact"
	"toolproxy/internal/route"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

const apiKey = "the-configured-key"

func toolFor(t *testing.T, effect tool.Effect, spec route.Spec) *catalog.Tool {
	r, err := route.Compile(spec)
	if err != nil {
		t.Fatal(err)
	}
	return &catalog.Tool{Tool: tool.Tool{Effect: effect}, Route: r}
}

// attempt makes one call of a tool, at a server that the handler plays.
func attempt(t *testing.T, called *catalog.Tool, arguments string, handler http.HandlerFunc) (tool.Result, *tool.Failure) {
	server := httptest.NewServer(handler)
	defer server.Close()
	address, _ := url.Parse(server.URL)
	u := &config.Upstream{URL: address, Header: http.Header{"Content-Type": {"application/json"}}, Query: url.Values{"key": {apiKey}}}
	api := New(u, upstream.Options{Redactor: redact.New(apiKey), MaxReplyBytes: func() int64 { return 1 << 20 }, Replies: buffer.NewAllowance(1 << 20)})
	defer api.Close()
	request, failure := api.Prepare(called, inputOf(arguments))
	if failure != nil {
		return tool.Result{}, failure
	}
	return request.Send(t.Context(), tool.Trace{})
}

// answered gives the result of a write whose reply has no length, or its failure's type.
func answered(t *testing.T, body string, headers ...string) string {
	result, failure := attempt(t, toolFor(t, tool.Write, route.Spec{Method: "POST"}), `{}`, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, "%s\r\n\r\n%s", strings.Join(append([]string{"HTTP/1.1 200 OK"}, headers...), "\r\n"), body)
	})
	if failure != nil {
		return string(failure.Type)
	}
	return string(result.Value)
}

func compressed(format, text string) string {
	var out bytes.Buffer
	raw, _ := flate.NewWriter(&out, flate.DefaultCompression)
	w := map[string]io.WriteCloser{"gzip": gzip.NewWriter(&out), "zlib": zlib.NewWriter(&out), "raw": raw}[format]
	io.WriteString(w, text)
	w.Close()
	return out.String()
}

func TestCompressedReplies(t *testing.T) {
	const text = `{"v":1}`
	zipped, raw := compressed("gzip", text), compressed("raw", text)
	for name, c := range map[string]struct{ encoding, body, want string }{
		"gzip":                {"gzip", zipped, text},
		"gzip and a break":    {"gzip", zipped + "\r\n", text},
		"gzip and padding":    {"x-gzip", zipped + strings.Repeat("\x00", 512), text},
		"two gzip members":    {"gzip", compressed("gzip", `{"v"`) + compressed("gzip", `:1}`) + "\n", text},
		"a member cut short":  {"gzip", zipped + zipped[:5], "transient"},
		"gzip cut short":      {"gzip", zipped[:len(zipped)-3], "transient"},
		"not gzip":            {"gzip", text + text, "unknown"},
		"empty":               {"deflate", "", "null"},
		"zlib":                {"deflate", compressed("zlib", text), text},
		"raw deflate":         {"Deflate", raw, text},
		"deflate and a break": {"deflate", raw + "\n", text},
		"deflate cut short":   {"deflate", raw[:4], "transient"},
	} {
		if got := answered(t, c.body, "Content-Encoding: "+c.encoding); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestJSONThatEndsEarlyIsTransient(t *testing.T) {
	const whole = `[{"v": "é\n", "n": -1.5e3}, true]`
	for end := 1; end < len(whole); end++ {
		for _, header := range []string{"Content-Type: application/json", "Content-Type: application/vnd.api+JSON", "X-No-Type: 1"} {
			if got := answered(t, whole[:end], header); got != "transient" {
				t.Errorf("%q with %s: %s", whole[:end], header, got)
			}
		}
	}
	for _, c := range []struct {
		body    string
		headers []string
		want    string
	}{
		{"{}\n{\"v\":", []string{"Content-Type: application/x-ndjson"}, "transient"},
		{"{}\n{}\n", []string{"Content-Type: application/x-ndjson"}, `"{}\n{}\n"`},
		{`{"v":`, []string{"Content-Type: text/plain"}, `"{\"v\":"`},
		{`{"v":`, []string{"Content-Type: application/json", "Content-Length: 5"}, `"{\"v\":"`},
		{`done`, []string{"Content-Type: application/json"}, `"done"`},
		{`"done"`, []string{"Content-Type: application/json"}, `"done"`},
	} {
		if got := answered(t, c.body, c.headers...); got != c.want {
			t.Errorf("%q with %s: got %s, want %s", c.body, c.headers, got, c.want)
		}
	}
}

func TestAReplyIsDecodedBeforeItIsMaskedAndClassified(t *testing.T) {
	const spent = `{"code":1113,"msg":"余额不足，请充值"}`
	gbk, _ := simplifiedchinese.GBK.NewEncoder().String(spent)
	if got := answered(t, gbk, "Content-Type: application/json; charset=GBK"); got != "quota" {
		t.Errorf("a spent balance in GBK: %s", got)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String("the key is " + apiKey)
	if got := answered(t, wide, "Content-Type: text/plain; charset=utf-16le"); !strings.HasPrefix(got, `"the key is `) || strings.Contains(got, apiKey) {
		t.Errorf("a key in UTF-16: %s", got)
	}
}

func TestARedirectedReadKeepsItsHeadersAndQuery(t *testing.T) {
	for _, c := range []struct {
		method string
		status int
		want   string
	}{
		{"GET", 301, "GET acme "}, {"GET", 302, "GET acme "}, {"GET", 308, "GET acme "},
		{"POST", 303, "GET acme "}, {"POST", 307, `POST acme {"q":1}`},
	} {
		spec := route.Spec{Method: c.method, Path: "/old", Parameters: []route.Parameter{{Argument: "tenant", Name: "X-Tenant", In: route.InHeader}}}
		if c.method == "POST" {
			spec.Body = route.JSONBody
		}
		var got string
		_, failure := attempt(t, toolFor(t, tool.Read, spec), `{"tenant":"acme","q":1}`, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/old" {
				http.Redirect(w, r, "/new", c.status)
				return
			}
			body, _ := io.ReadAll(r.Body)
			got = fmt.Sprintf("%s %s %s", r.Method, r.Header.Get("X-Tenant"), body)
			if r.URL.RawQuery != "key="+apiKey || r.Referer() != "" {
				t.Errorf("the query is %q, and the referer %q", r.URL.RawQuery, r.Referer())
			}
		})
		if failure != nil || got != c.want {
			t.Errorf("%s with %d: got %q, %+v; want %q", c.method, c.status, got, failure, c.want)
		}
	}
}

func TestAWriteFollowsOnlyA307Or308WithinItsOrigin(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was called") }))
	defer other.Close()
	signed := other.URL + "/file?signature=" + strings.Repeat("a", 3000)
	for _, c := range []struct {
		effect   tool.Effect
		status   int
		location string
		followed bool
	}{
		{tool.Write, 307, "/jobs/", true}, {tool.Idempotent, 308, "/jobs/", true},
		{tool.Write, 301, "/jobs/", false}, {tool.Write, 302, "/jobs/", false},
		{tool.Write, 307, signed, false}, {tool.Read, 302, signed, false},
	} {
		called := toolFor(t, c.effect, route.Spec{Method: "POST", Path: "/jobs", Body: route.JSONBody})
		result, failure := attempt(t, called, `{"n":1}`, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/jobs" {
				http.Redirect(w, r, c.location, c.status)
			} else if r.Method == http.MethodPost && r.URL.Query().Get("key") == apiKey {
				io.Copy(w, r.Body)
			}
		})
		if c.followed && string(result.Value) != `{"n":1}` || !c.followed && (failure == nil || failure.Detail != c.location || failure.Delivery != tool.Uncertain) {
			t.Errorf("%s with %d: got %s, %+v", c.effect, c.status, result.Value, failure)
		}
	}
}

func TestWhatAReplySaysOutsideItsBody(t *testing.T) {
	const page = "<!DOCTYPE html><title>Sign in</title>"
	for _, c := range []struct {
		status                        int
		location, body, value, notice string
	}{
		{201, "/queue/58", "", `{"location":"/queue/58"}`, ""},
		{201, "/queue/58", `{"n":1}`, `{"n":1}`, `Its location is "/queue/58".`},
		{201, "/queue/58", `{"url":"/queue/58"}`, `{"url":"/queue/58"}`, ""},
		{202, "/q?key=" + apiKey, "", "null", `The request was only accepted (HTTP 202), and has not finished yet. Its location is "/q?key=[redacted]".`},
		{303, "/queue/58", "", `{"location":"/queue/58"}`, ""},
		{200, "", page, `"` + page + `"`, "The reply is an HTML page"},
	} {
		called := toolFor(t, tool.Write, route.Spec{Method: "POST"})
		called.PromisesJSON = true
		result, failure := attempt(t, called, `{}`, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", c.location)
			w.WriteHeader(c.status)
			io.WriteString(w, c.body)
		})
		if failure != nil || string(result.Value) != c.value || !strings.HasPrefix(result.Notice, c.notice) || c.notice == "" && result.Notice != "" {
			t.Errorf("%d %s: got %s, %q, %+v", c.status, c.body, result.Value, result.Notice, failure)
		}
	}
}

func inputOf(arguments string) upstream.Input {
	tree, _ := jsontree.Parse([]byte(arguments))
	return upstream.Input{Arguments: []byte(arguments), Tree: tree}
}

func TestTheModelIsToldOfWhatWasLeftOut(t *testing.T) {
	const want = "These were not sent, since no argument may set them: KEY, host."
	host := []route.Parameter{{Argument: "host", Name: "Host", In: route.InHeader}}
	for _, body := range []route.Encoding{route.NoBody, route.FormBody, route.MultipartBody} {
		called := toolFor(t, tool.Read, route.Spec{Method: "POST", Body: body, Parameters: host})
		called.Route = called.Route.WithFixed([]string{"Key"})
		const arguments = `{"KEY":["a","b"],"Key":"fixed","host":"other","q":1}`
		result, _ := attempt(t, called, arguments, func(http.ResponseWriter, *http.Request) {})
		_, failure := attempt(t, called, arguments, http.NotFound)
		if got := strings.Replace(result.Notice, "host, KEY", "KEY, host", 1); got != want || failure.Notice != result.Notice {
			t.Errorf("with the body %q: %q, and for a failure %q", body, result.Notice, failure.Notice)
		}
		if result, _ := attempt(t, called, `{"Key":"fixed","q":1}`, func(http.ResponseWriter, *http.Request) {}); result.Notice != "" {
			t.Errorf("with the body %q and nothing of the model's left out: %q", body, result.Notice)
		}
	}
}
