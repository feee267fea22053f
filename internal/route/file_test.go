package route

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	_ "toolproxy/internal/testutil/seeded"
)

func kept(id string) ([]byte, string, error) {
	switch id {
	case "c_zip":
		return []byte("PK\x00"), "application/zip", nil
	case "c_large":
		return make([]byte, 40<<20), "", nil
	}
	return nil, "", errors.New("no such result")
}

// sent shows a body with its type, and each part of a multipart one as name:file:type=content.
func sent(t rapid.TB, r *Route, arguments string) string {
	req, err := build(r.WithKeptResults(kept), []byte(arguments), Reserved{Query: url.Values{"key": {"k"}}})
	if err != nil {
		return "error: " + err.Error()
	}
	mediaType, parameters, _ := mime.ParseMediaType(req.ContentType)
	if !strings.HasPrefix(mediaType, "multipart/") {
		return mediaType + " " + string(req.Body)
	}
	var shown []string
	for parts := multipart.NewReader(bytes.NewReader(req.Body), parameters["boundary"]); ; {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return strings.Join(shown, " ")
		} else if err != nil {
			t.Fatal(err)
		}
		content, _ := io.ReadAll(part)
		partType, _, _ := strings.Cut(part.Header.Get("Content-Type"), ";")
		shown = append(shown, fmt.Sprintf("%s:%s:%s=%s", part.FormName(), part.FileName(), partType, content))
	}
}

func TestBodies(t *testing.T) {
	post := func(h Handwritten) *Route { h.Method = "POST"; return must(h.Compile()) }
	upload := post(Handwritten{Body: MultipartBody, FileArguments: []string{"f"}})
	raw, plain, array := post(Handwritten{Body: BinaryBody}), post(Handwritten{Body: TextBody}), post(Handwritten{BodyArgument: "rows"})
	image := must(Compile(Spec{Body: BinaryBody, ContentType: "image/jpeg, image/*", Parameters: raw.Parameters}))
	either := must(Compile(Spec{Body: JSONBody, FormStyles: map[string]Parameter{"f": {Style: File}}}))
	for _, c := range []struct {
		route           *Route
		arguments, want string
	}{
		{upload, `{"n":1.50,"tags":["a","b"],"meta":{"id":"7","name":"x"},"none":null,"KEY":"x"}`, `n::=1.50 tags::=a tags::=b meta::application/json={"id":"7","name":"x"}`},
		{upload, `{"f":{"name":"a \"b\".png","base64":"/+8="}}`, "f:a \"b\".png:image/png=\xff\xef"},
		{upload, `{"f":[{"text":"é\r\n"},{"name":"b","id":"c_zip"}]}`, "f:f:text/plain=é\r\n f:b:application/zip=PK\x00"},
		{upload, `{"f":{"name":"a","text":"","base64":"data:image/gif;base64,_-\n8","id":null}}`, "f:a:image/gif=\xff\xef"},
		{upload, `{"f":{"name":"empty","text":"","media_type":"Text/CSV"}}`, "f:empty:text/csv="},
		{upload, `{"other":{"name":"a.json","text":"{}"}}`, "other:a.json:application/json={}"},
		{upload, `{"f":"/etc/hostname"}`, `error: the argument "f" is a file: give an object`},
		{upload, `{"f":{"name":"a","path":"/etc/hostname"}}`, `error: the argument "f" is a file: give an object`},
		{upload, `{"f":{"text":"a","base64":"YQ=="}}`, `error: the argument "f" is a file: give an object`},
		{upload, `{"f":{"base64":"not, base64"}}`, `error: the argument "f" is a file: its "base64"`},
		{upload, `{"f":{"id":"c_gone"}}`, `error: the argument "f" is a file: no such result`},
		{upload, `{"f":{"name":"a\r\nX: 1","text":"a"}}`, `error: the argument "f" is a file: its name`},
		{upload, `{"f":{"text":"a","media_type":"a/b\r\nX: 1"}}`, `error: the argument "f" is a file: its "media_type"`},
		{upload, `{"a\r\nX: 1":"b"}`, `error: "a\r\nX: 1" cannot be the name`},
		{upload, `{"f":[{"id":"c_large"},{"id":"c_large"}]}`, "error: the fields and files come to over 64 MiB"},
		{raw, `{"body":{"id":"c_zip"}}`, "application/zip PK\x00"},
		{raw, `{"body":null}`, `error: the argument "body" is required`},
		{image, `{"body":{"name":"a.png","text":"x"}}`, "image/png x"},
		{image, `{"body":{"name":"a","text":"x"}}`, "image/jpeg x"},
		{plain, `{"body":"a,b\n"}`, "text/plain a,b\n"},
		{plain, `{"body":[{"a": 1}, "b,c"]}`, "text/plain {\"a\":1}\nb,c\n"},
		{plain, `{"body":{"id":"c_zip"}}`, "text/plain PK\x00"},
		{array, `{"rows":[{"id":1}],"primaryKey":"id"}`, `application/json [{"id":1}]`},
		{array, `{}`, `error: the argument "rows" is required`},
		{either, `{"n":1,"f":"a"}`, `application/json {"n":1,"f":"a"}`},
		{either, `{"n":1,"f":{"text":"a"}}`, `n::=1 f:f:text/plain=a`},
	} {
		if got := sent(t, c.route, c.arguments); got != c.want && (!strings.HasPrefix(c.want, "error") || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%s\n got %.200q\nwant %q", c.arguments, got, c.want)
		}
	}
}

func TestAnyFileArrivesAsItself(t *testing.T) {
	upload := must(Handwritten{Method: "POST", Body: MultipartBody, FileArguments: []string{"f"}}.Compile())
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOf(rapid.OneOf(rapid.Byte(), rapid.SampledFrom([]byte("\r\n-")))).Draw(t, "data")
		name := "a" + rapid.StringOf(rapid.RuneFrom([]rune(`"\;= é猫.%`))).Draw(t, "name")
		encoding := rapid.SampledFrom([]*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding}).Draw(t, "encoding")
		arguments, _ := json.Marshal(map[string]map[string]string{"f": {"name": name, "base64": encoding.EncodeToString(data), "media_type": "a/b"}})
		if got, want := sent(t, upload, string(arguments)), "f:"+name+":a/b="+string(data); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestHandwrittenMistakesNameTheirKey(t *testing.T) {
	for want, h := range map[string]Handwritten{
		"header_arguments":  {HeaderArguments: []string{"Authorization"}},
		"file_arguments":    {Method: "POST", FileArguments: []string{"f"}},
		"cannot go in both": {Method: "POST", Path: "/{rows}", BodyArgument: "rows"},
	} {
		if _, err := h.Compile(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestKeptSlashes(t *testing.T) {
	r := must(must(Handwritten{Path: "/{vault}/{path}"}.Compile()).WithSlashes([]string{"path"}))
	for path, want := range map[string]string{
		"Notes/a b.md": "/v%2Fw/Notes/a%20b.md", "/projects/p/": "/v%2Fw/projects/p/", "a%2Fb/?#": "/v%2Fw/a%252Fb/%3F%23", "%2e%2e/x": "/v%2Fw/%252e%252e/x",
		"../x": "error", "a/../../x": "error", "a/.": "error", `a\\..\\b`: "error", "a//b": "error", "//b": "error", "/": "error", "": "error",
	} {
		if got := wire(t, r, `{"vault":"v/w","path":"`+path+`"}`, Reserved{}); got != want && (want != "error" || !strings.HasPrefix(got, `error: the argument "path"`)) {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
	dotted := must(must(Handwritten{Path: "/{path}.."}.Compile()).WithSlashes([]string{"path"}))
	if got := wire(t, dotted, `{"path":"a/"}`, Reserved{}); !strings.HasPrefix(got, "error") {
		t.Error(got)
	}
	if _, err := r.WithSlashes([]string{"paht"}); err == nil {
		t.Error("a misspelt argument was taken")
	}
}
