package httpapi

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"toolproxy/internal/buffer"
	"toolproxy/internal/config"
	"toolproxy/internal/redact"
	"toolproxy/internal/route"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// FuzzRead covers a reply's content encoding, its charset and its Link header.
func FuzzRead(f *testing.F) {
	f.Add([]byte(compressed("gzip", `{"a":1}`)+"\r\n"), "gzip", "application/json", `</items/2?page=2>; rel="next"`)
	f.Add([]byte(compressed("raw", `{"v":`)), "deflate", "", `<?cursor=`+apiKey+`>; rel=next, </a>; rel=last`)
	f.Add([]byte("\xd3\xe0\xb6\xee"), "", "text/plain; charset=gbk", `<//other/items/%ff?a=1&a=2>;REL=Next`)
	u := &config.Upstream{URL: &url.URL{Scheme: "http", Host: "upstream.test"}}
	api := New(u, upstream.Options{Redactor: redact.New(apiKey), MaxReplyBytes: func() int64 { return 1 << 16 }, Replies: buffer.NewAllowance(1 << 20)})
	f.Fuzz(func(t *testing.T, body []byte, encoding, contentType, link string) {
		prepared, _ := api.Prepare(toolFor(t, tool.Read, route.Spec{Method: "GET", Path: "/items/{n}"}), inputOf(`{"n":1,"q":"a"}`))
		r := prepared.(*httpRequest)
		result, failure := r.read(t.Context(), &http.Response{
			StatusCode: http.StatusOK, ContentLength: -1, Body: io.NopCloser(bytes.NewReader(body)), Request: &http.Request{URL: &r.url},
			Header: http.Header{"Content-Encoding": {encoding}, "Content-Type": {contentType}, "Link": {link}},
		})
		if failure == nil && !result.Value.IsValid() {
			t.Fatalf("the result is %q", result.Value)
		}
		if !utf8.ValidString(result.Notice) || strings.ContainsAny(result.Notice, "\r\n") || strings.Contains(result.Notice, apiKey) {
			t.Fatalf("the notice is %q", result.Notice)
		}
	})
}
