package arguments_test

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"toolproxy/internal/arguments"
	"toolproxy/internal/jsontree"
	_ "toolproxy/internal/testutil/seeded"
)

// The generators draw on few names and values, so that schemas and values often meet.
var (
	names   = []string{"a", "b", "c"}
	scalars = []string{`null`, `true`, `1`, `2.5`, `"1"`, `"true"`, `"x"`, `"y"`, `"X"`, `""`, `"[1,]"`, `"}"`, `"\\\"]},"`}
	leaves  = []string{`true`, `{"type":"string"}`, `{"type":"integer"}`, `{"type":"number"}`, `{"type":"boolean"}`, `{"type":["integer","null"]}`,
		`{"type":["integer","string"]}`, `{"type":"array"}`, `{"const":"x"}`, `{"const":true}`, `{"enum":[1,"y"]}`, `{"$ref":"#"}`}
)

func drawValue(t *rapid.T, depth int) string {
	switch kind := rapid.IntRange(0, 5).Draw(t, "kind"); {
	case depth == 0 || kind < 3:
		return rapid.SampledFrom(scalars).Draw(t, "scalar")
	case kind == 3:
		return strconv.Quote(drawValue(t, depth-1))
	case kind == 4:
		return "[" + drawValue(t, depth-1) + ", " + drawValue(t, depth-1) + "]"
	default:
		return drawMembers(t, depth, drawValue)
	}
}

func drawMembers(t *rapid.T, depth int, draw func(*rapid.T, int) string) string {
	var members []string
	for _, name := range rapid.Permutation(names).Draw(t, "names")[rapid.IntRange(0, 2).Draw(t, "skip"):] {
		members = append(members, fmt.Sprintf("%q: %s", name, draw(t, depth-1)))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func drawSchema(t *rapid.T, depth int) string {
	switch kind := rapid.IntRange(0, 5).Draw(t, "kind"); {
	case depth == 0 || kind < 3:
		return rapid.SampledFrom(leaves).Draw(t, "leaf")
	case kind == 3:
		return fmt.Sprintf(`{%q:%s}`, rapid.SampledFrom([]string{"items", "not", "additionalProperties"}).Draw(t, "keyword"), drawSchema(t, depth-1))
	case kind == 4:
		return drawUnion(t, depth, drawSchema)
	default:
		return drawObjectSchema(t, depth)
	}
}

func drawUnion(t *rapid.T, depth int, draw func(*rapid.T, int) string) string {
	return fmt.Sprintf(`{%q:[%s,%s]}`, rapid.SampledFrom([]string{"anyOf", "oneOf", "allOf"}).Draw(t, "keyword"), draw(t, depth-1), draw(t, depth-1))
}

func drawObjectSchema(t *rapid.T, depth int) string {
	required := rapid.SampledFrom([]string{``, `"a"`, `"b"`}).Draw(t, "required")
	return `{"type":"object","required":[` + required + `],"properties":` + drawMembers(t, depth, drawSchema) + `}`
}

// forCalls checks a property of many calls to each of many schemas, and that
// enough of them, by the property's own word, put it to the test.
func forCalls(t *testing.T, property func(t *rapid.T, s *arguments.Schema, raw string) (tested bool)) {
	tested := 0
	rapid.Check(t, func(r *rapid.T) {
		schema := drawObjectSchema(r, 3)
		if rapid.Bool().Draw(r, "union") {
			schema = drawUnion(r, 3, drawObjectSchema)
		}
		s := compile(t, schema)
		for range 40 {
			if property(r, s, drawMembers(r, 3, drawValue)) {
				tested++
			}
		}
	})
	if tested < 50 {
		t.Errorf("only %d calls tested the property", tested)
	}
}

func TestValidArgumentsAreNeverChanged(t *testing.T) {
	forCalls(t, func(r *rapid.T, s *arguments.Schema, raw string) bool {
		if s.Validate(parse(t, raw)) != nil {
			return false
		}
		if a, fixes, err := arguments.Parse([]byte(raw), s, maxDepth); err != nil || len(fixes) > 0 || string(a.JSON()) != raw {
			r.Fatalf("%s became %s: %q, %v", raw, a.JSON(), fixes, err)
		}
		return true
	})
}

func TestMendingTwiceEqualsMendingOnce(t *testing.T) {
	forCalls(t, func(r *rapid.T, s *arguments.Schema, raw string) bool {
		once, fixes, err := arguments.Parse([]byte(raw), s, maxDepth)
		if err != nil {
			r.Fatal(err)
		}
		checkSettled(r, s, once)
		return len(fixes) > 0
	})
}

// checkSettled also shows that the text sent upstream is the value that was checked and hashed.
func checkSettled(t rapid.TB, s *arguments.Schema, once arguments.Arguments) {
	twice, fixes, err := arguments.Parse(once.JSON(), s, maxDepth)
	if err != nil || len(fixes) > 0 || !bytes.Equal(twice.JSON(), once.JSON()) || twice.Hash("t", nil) != once.Hash("t", nil) {
		t.Fatalf("%s became %s: %q, %v", once.JSON(), twice.JSON(), fixes, err)
	}
}

func TestNoProperPrefixIsRun(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		object := drawMembers(t, 3, drawValue)
		for end := 1; end < len(object); end++ {
			prefix := object[:end]
			for _, raw := range []string{prefix, strconv.Quote(prefix), "```json\n" + prefix + "\n```", strconv.Quote(object)[:end]} {
				if a, _, err := arguments.Parse([]byte(raw), nil, maxDepth); err == nil {
					t.Fatalf("%q was taken as %s", raw, a.JSON())
				}
			}
		}
	})
}

func TestHashIgnoresOrderAndSpacing(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		raw := drawMembers(r, 3, drawValue)
		other := jsontext.Value(raw)
		other.Format(jsontext.ReorderRawObjects(true), jsontext.Multiline(true))
		if parse(t, raw).Hash("t", nil) != parse(t, string(other)).Hash("t", nil) {
			r.Fatalf("%s and %s differ", raw, other)
		}
	})
}

func FuzzMend(f *testing.F) {
	for _, seed := range []string{`{"limit":"20","tags":"[\"a\"]","page":null}`, "```json\n{\"x\":{\"kind\":\"circle\",\"size\":\"1e3\",}}\n```",
		`"{\"next\":\"{\\\"limit\\\":\\\"1\\\"}\"}"`, `{'tags': ('a', None), limit: 20.0} </tool_call>`, `{"limit":2e1}`, `{"keep":[1,2`, `{"a":1,"a":"\ud800"}`} {
		f.Add([]byte(seed))
	}
	s := compile(f, `{"type":"object","allOf":[`+searchSchema+`],"properties":{"x":`+shapes+`,"next":{"$ref":"#"}},"additionalProperties":{"maximum":9}}`)
	f.Fuzz(func(t *testing.T, raw []byte) {
		before := bytes.Clone(raw)
		a, fixes, err := arguments.Parse(raw, s, maxDepth)
		if !bytes.Equal(raw, before) {
			t.Fatal("the input was written to")
		}
		if err != nil {
			return
		}
		if !a.JSON().IsValid() || a.JSON().Kind() != '{' {
			t.Fatalf("not an object: %s", a.JSON())
		}
		checkSettled(t, s, a)
		if sent, err := jsontree.Parse(raw); err == nil && sent.Is(jsontree.Object) && s.Validate(parse(t, string(raw))) == nil {
			if mended, _ := jsontree.Parse(a.JSON()); !mended.Equal(sent) {
				t.Fatalf("valid arguments changed their meaning: %q", fixes)
			}
		}
	})
}
