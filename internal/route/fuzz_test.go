package route

import (
	"bytes"
	"mime"
	"mime/multipart"
	"net/url"
	"path"
	"strings"
	"testing"

	"toolproxy/internal/jsontree"
)

// FuzzBuild checks that any arguments give a refusal, or a request that a server can read.
func FuzzBuild(f *testing.F) {
	f.Add(`{"path":"a/b c.md","file":{"name":"a\".png","base64":"data:image/png;base64,QUJD"},"q":{"a":[1]},"tags":["x",{"y":1}]}`)
	f.Add(`{"path":"a/%2e./b/","file":[{"name":"z","id":"c_zip"},{"text":"","media_type":"text/csv; a=b"}]}`)
	r, err := Handwritten{Method: "POST", Path: "/files/{path}", Body: MultipartBody, FileArguments: []string{"file"}, QueryArguments: []string{"q"}}.Compile()
	if err == nil {
		r, err = r.WithSlashes([]string{"path"})
	}
	if err != nil {
		f.Fatal(err)
	}
	r = r.WithKeptResults(kept)
	f.Fuzz(func(t *testing.T, text string) {
		arguments, _ := jsontree.Parse([]byte(text))
		if !arguments.Is(jsontree.Object) {
			return
		}
		request, err := r.Build(arguments, arguments.JSON(), Reserved{})
		if err != nil {
			return
		}
		address, err := url.Parse(request.Path + "?" + request.Query)
		if err != nil || !strings.HasPrefix(path.Clean(address.Path), "/files/") {
			t.Fatalf("the URL is %s?%s: %v", request.Path, request.Query, err)
		}
		_, parameters, _ := mime.ParseMediaType(request.ContentType)
		if _, err := multipart.NewReader(bytes.NewReader(request.Body), parameters["boundary"]).ReadForm(maxMultipartBytes); err != nil {
			t.Fatalf("%v: %.1000q", err, request.Body)
		}
	})
}
