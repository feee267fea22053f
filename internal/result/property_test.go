package result_test

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"toolproxy/internal/result"
	"toolproxy/internal/tool"
)

func drawValue(t *rapid.T, depth int) string {
	kind := rapid.IntRange(0, 5).Draw(t, "kind")
	if depth == 0 {
		kind %= 2
	}
	switch kind {
	case 0:
		return rapid.SampledFrom([]string{`null`, `-1.5`, `""`, `"id-1"`, `"\\"`, `[]`, `{ }`}).Draw(t, "scalar")
	case 1:
		piece := rapid.SampledFrom([]string{`a`, `a b`, `é`, `😀`, `\ud83d\ude00`, `\"`, `\\`, `\u0001`, `\n],`}).Draw(t, "piece")
		return `"` + strings.Repeat(piece, rapid.IntRange(0, 700).Draw(t, "length")) + `"`
	case 2:
		return "[" + series(rapid.IntRange(0, 200).Draw(t, "items"), drawValue(t, 0)) + "]"
	case 3:
		return "{" + series(rapid.IntRange(0, 200).Draw(t, "members"), `"k#": [`+drawValue(t, 0)+`]`) + "}"
	case 4:
		return "[ " + drawValue(t, depth-1) + ", " + drawValue(t, depth-1) + "\n]"
	default:
		return fmt.Sprintf(`{"a":%s, "b\"":%s, "c":%s}`, drawValue(t, depth-1), drawValue(t, depth-1), drawValue(t, depth-1))
	}
}

// isPartOf reports whether cut has nothing but what whole has, in its place.
func isPartOf(cut, whole any) bool {
	switch cut := cut.(type) {
	case string:
		text, _ := whole.(string)
		start, marked := strings.CutSuffix(cut, "…[cut]")
		quoted, _ := jsontext.AppendQuote(nil, text)
		return cut == whole || marked && len(quoted) > 256 && strings.HasPrefix(text, start)
	case []any:
		items, _ := whole.([]any)
		return len(cut) <= len(items) && slices.EqualFunc(cut, items[:len(cut)], isPartOf)
	case map[string]any:
		members, ok := whole.(map[string]any)
		for name, member := range cut {
			ok = ok && isPartOf(member, members[name])
		}
		return ok
	default:
		return cut == whole
	}
}

func TestCutIsValidJSONWithinItsLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := jsontext.Value("[" + drawValue(t, 4) + "]")
		var whole any
		json.Unmarshal(value, &whole)
		for range 8 {
			limit := rapid.IntRange(4, len(value)+4).Draw(t, "limit")
			cut, notice := result.Cut(value, limit)
			var kept any
			if err := json.Unmarshal(cut, &kept); err != nil || len(cut) > limit {
				t.Fatalf("%d bytes for a limit of %d: %v", len(cut), limit, err)
			}
			if !isPartOf(kept, whole) || (notice == "") != reflect.DeepEqual(kept, whole) || len(notice) > 1000 {
				t.Fatalf("got %s with the notice %q", cut, notice)
			}
		}
	})
}

func FuzzResult(f *testing.F) {
	f.Add([]byte(`[{"type":"text","text":`+prose(400)+`},{"a":1,"a":"\ud800"}]`), jsonType, uint16(100))
	f.Add([]byte(`{"type":"resource","resource":{"uri":"a","blob":"QUJD"},"n":[1,2]}`), "", uint16(30))
	f.Add([]byte("\xff\xfe[\x00]\x00"), "text/html; charset=utf-16", uint16(4))
	f.Fuzz(func(t *testing.T, body []byte, contentType string, limit uint16) {
		value := valueOf(body, contentType)
		if !value.IsValid() {
			t.Fatalf("valueOf gave %q", value)
		}
		var items []jsontext.Value
		if n, isArray := result.Count(value); isArray && (json.Unmarshal(value, &items) != nil || n != len(items)) {
			t.Fatalf("Count(%s) = %d", value, n)
		}
		cut, _ := result.Cut(value, int(limit)+4)
		if !cut.IsValid() || len(cut) > int(limit)+4 && !bytes.Contains(cut, []byte(`"mimeType"`)) {
			t.Fatalf("Cut gave %q", cut)
		}
		for at, pages := (&tool.Part{}), 0; at != nil; pages++ {
			page, err := result.ReadPage(value, *at, int(limit))
			if err != nil || !page.Value.IsValid() || pages > 2*len(value) {
				t.Fatalf("page %d, at %+v: %q, %v", pages, at, page.Value, err)
			}
			at = page.Next
		}
	})
}

func FuzzPathAndSearch(f *testing.F) {
	f.Add([]byte(`{"a/b":[1,"İstanbul ẞ",{"":null}],"c":"text"}`), "/a~1b/1", "i", uint8(1))
	f.Add([]byte(`{"a":"K\u212a"}`), "/~#0", "k", uint8(0))
	f.Fuzz(func(t *testing.T, body []byte, path, text string, offset uint8) {
		value, at := valueOf(body, jsonType), tool.Part{Path: path, Offset: int(offset)}
		if page, err := result.ReadPage(value, at, 40); err == nil && !page.Value.IsValid() {
			t.Fatalf("the page is %q", page.Value)
		}
		at.Search = cmp.Or(text, "x")
		if page, err := result.ReadPage(value, at, 200); err == nil && !page.Value.IsValid() {
			t.Fatalf("the matches are %q", page.Value)
		}
	})
}
