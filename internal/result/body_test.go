package result_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/result"
)

const jsonType = "application/json"

func valueOf(body []byte, contentType string) jsontext.Value {
	return result.DecodeBody(body, contentType).Value()
}

func TestABodysValue(t *testing.T) {
	for _, tt := range []struct{ body, contentType, want string }{
		{``, jsonType, `null`},
		{" \r\n", jsonType, `null`},
		{`{"id": 9007199254740993, "p": 1.10}`, jsonType, `{"id": 9007199254740993, "p": 1.10}`},
		{"\uFEFF[1]\r\n", "text/plain", `[1]`},
		{`42`, "Application/Problem+JSON", `42`},
		{`42`, "", `42`},
		{`1.10`, "text/plain", `"1.10"`},
		{`{"a":[1,2`, jsonType, `"{\"a\":[1,2"`},
		{"{}\n{}\n", "application/x-ndjson", `"{}\n{}\n"`},
		{`{"a":{"b":1,"b":2}, "c":[{"d":1,"\u0064":2}], "a":3}`, jsonType, `{"a":3,"c":[{"d":2}]}`},
		{"{\"a\":\"\xff \\ud800 and more\",\"n\":1e999}", jsonType, `{"a":"� � and more","n":1e999}`},
		{"{\"a\":\"caf\xe9\"}", "application/json; charset=ISO-8859-1", `{"a":"café"}`},
		{`{"a":"café"}`, "application/json; charset=ISO-8859-1", `{"a":"café"}`},
		{"\xff\xfe[\x001\x00]\x00", jsonType, `[1]`},
		{"\xfe\xff\x00h\x00i", "", `"hi"`},
		{"\uFEFFa,b\r\n", "text/csv", `"a,b\r\n"`},
		{"\x93\xfa\x96\x7b", `text/plain; CHARSET="Shift_JIS"`, `"日本"`},
		{"<meta charset=koi8-r>\xc4\xc1", "text/html", `"<meta charset=koi8-r>да"`},
		{"caf\xe9", "text/csv", `"café"`},
		{"é\xff!!!", "text/plain; charset=utf-8", `"é�!!!"`},
		{"<?xml version='1.0' encoding='koi8-r'?>\xc4\xc1", "application/xml", `"<?xml version='1.0' encoding='koi8-r'?>да"`},
		{"{\"a\":\"\xd3\xe0\xb6\xee\"}", "application/json;charset=GBK", `{"a":"余额"}`},
		{"h\x00i\x00", "text/plain; charset=utf-16le", `"hi"`},
		{"\x1b$BF|K\\\x1b(B", "text/plain; charset=iso-2022-jp", `"日本"`},
		{strings.Repeat(" ", 2000) + "é", "text/html", `"` + strings.Repeat(" ", 2000) + `é"`},
		{"é\xff", "application/yaml; charset=utf-8", `"é�"`},
		{`{"error":"no such image"}`, "image/png", `{"error":"no such image"}`},
		{"\xff\xfb\x90", "audio/mpeg; charset=utf-8", `{"type":"audio","mimeType":"audio/mpeg","data":"//uQ"}`},
		{"{\"a\":\"caf\xe9\"}", "", `{"a":"caf�"}`},
		{"caf\xe9", "application/octet-stream", `"café"`},
		{"BMW", "", `"BMW"`},
		{"a: 1", "application/yaml", `"a: 1"`},
		{"<svg/>", "image/svg+xml", `"<svg/>"`},
		{"\x89PNG\r\n\x1a\n", "application/octet-stream", `{"type":"image","mimeType":"image/png","data":"iVBORw0KGgo="}`},
		{"\x00\x01", "Audio/WAV", `{"type":"audio","mimeType":"audio/wav","data":"AAE="}`},
		{"\x9c\x01\xfe", "application/octet-stream;charset=UTF-8", `{"type":"binary","mimeType":"application/octet-stream","bytes":3,"note":"Binary data is not shown."}`},
		{"PK\x03\x04\x00", "application/zip", `{"type":"binary","mimeType":"application/zip","bytes":5,"note":"Binary data is not shown."}`},
	} {
		if got := valueOf([]byte(tt.body), tt.contentType); string(got) != tt.want {
			t.Errorf("valueOf(%q, %q) = %s, want %s", tt.body, tt.contentType, got, tt.want)
		}
	}
}

func TestCount(t *testing.T) {
	for text, want := range map[string]int{
		`[]`: 0, " [\n] ": 0, `[0]`: 1, `[[1,2],{"a":1,"b":[]}, null]`: 3, `[",]", "\\", "\",", ""]`: 4,
		`{"a":[1]}`: -1, `"[1]"`: -1, `null`: -1, ``: -1,
	} {
		if n, isArray := result.Count(jsontext.Value(text)); isArray != (want >= 0) || n != max(want, 0) {
			t.Errorf("Count(%s) = %d, %v", text, n, isArray)
		}
	}
}

func apply(ctx context.Context, t *testing.T, expr string) (jsontext.Value, error) {
	t.Helper()
	s, err := result.CompileSelector(expr)
	if err != nil {
		t.Fatal(err)
	}
	return s.Apply(ctx, jsontext.Value(`{"items":[{"id":9007199254740993},{"id":123456789012345678901234567890}],"price":0.10000000000000000001}`))
}

func TestSelect(t *testing.T) {
	t.Setenv("TOOLPROXY_TEST_SECRET", "hidden")
	for expr, want := range map[string]string{
		`.items[0]`:        `{"id":9007199254740993}`,
		`.items[].id`:      `[9007199254740993,123456789012345678901234567890]`,
		`.items[0].id + 1`: `9007199254740994`,
		`.price`:           `0.10000000000000000001`,
		`.results // []`:   `[]`,
		`empty`:            `null`,
		`1, halt, 2`:       `1`,
		`[env, $ENV]`:      `[{},{}]`,
		`nan`:              `null`,
	} {
		if got, err := apply(t.Context(), t, expr); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v; want %s", expr, got, err, want)
		}
	}
}

func TestSelectFails(t *testing.T) {
	for _, expr := range []string{`.a[`, `nonsense`, `input`, `import "a" as a; .`} {
		if _, err := result.CompileSelector(expr); err == nil {
			t.Errorf("%s compiled", expr)
		}
	}
	for expr, want := range map[string]string{`.price[]`: "cannot iterate", `"a" * 100000 | repeat(.)`: "the selection is over"} {
		if _, err := apply(t.Context(), t, expr); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", expr, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := apply(ctx, t, `def f: f; f`); !errors.Is(err, context.Canceled) {
		t.Errorf("an endless expression: %v", err)
	}
}
