package arguments_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/arguments"
	"toolproxy/internal/jsontree"
	"toolproxy/internal/schema"
)

const maxDepth = 64

func normalize(t testing.TB, text string) jsontext.Value {
	t.Helper()
	tree, _ := jsontree.Parse([]byte(text))
	normal, mistakes := schema.Normalize(tree)
	if mistakes != nil {
		t.Fatalf("%s: %q", text, mistakes)
	}
	return normal.JSON()
}

func compile(t testing.TB, text string) *arguments.Schema {
	t.Helper()
	s, _, err := arguments.Compile(normalize(t, text))
	if err != nil {
		t.Fatalf("Compile(%s): %v", text, err)
	}
	return s
}

func parse(t testing.TB, raw string) arguments.Arguments {
	t.Helper()
	a, _, err := arguments.Parse([]byte(raw), nil, maxDepth)
	if err != nil {
		t.Fatalf("Parse(%s): %v", raw, err)
	}
	return a
}

// field returns the schema of an object with one property, x.
func field(schema string) string {
	return `{"type":"object","properties":{"x":` + schema + `}}`
}

func TestParseUnwraps(t *testing.T) {
	for _, tt := range []struct {
		raw, want string
		fixes     int
	}{
		{``, `{}`, 0},
		{" \r\n", `{}`, 0},
		{`null`, `{}`, 0},
		{`""`, `{}`, 0},
		{"\uFEFF{\r\n \"a\": \"\\u0041\"\r\n}\r\n", "{\r\n \"a\": \"\\u0041\"\r\n}", 0},
		{`"{\"a\":1}"`, `{"a":1}`, 1},
		{`"\"{\\\"a\\\":1}\""`, `{"a":1}`, 1},
		{"```json\n{\"a\":1}\n```", `{"a":1}`, 1},
		{"```JSON\r\n{\"a\":\"```\"}\r\n```\r\n", "{\"a\":\"```\"}", 1},
		{"```{\"a\":1}```", `{"a":1}`, 1},
		{`{"b":[1,2, ],"a":{"c":",}",},}`, `{"b":[1,2],"a":{"c":",}"}}`, 1},
		{`{"a":"\\",}`, `{"a":"\\"}`, 1},
		{`{'a': 'say "it\'s"\xe9', 'b': [True, None, 1e2]}`, `{"a":"say \"it's\"é","b":[true,null,1e2]}`, 2},
		{`{a: "None", $b_2 : -1}`, `{"a":"None","$b_2":-1}`, 1},
		{"{\"a\":\"x\n\ty\"}", `{"a":"x\n\ty"}`, 1},
		{`{\n  "a": "\n"\n}`, `{"a":"\n"}`, 1},
		{"{\u00a0\"a\":\u200b\"\u00a0\"}", "{\"a\":\"\u00a0\"}", 1},
		{"{\"a\":\"//x\", // why\n /* so */}", `{"a":"//x"}`, 2},
		{`{"a":1}}`, `{"a":1}`, 1},
		{`{"a":1},`, `{"a":1}`, 1},
		{"{\"a\":1}\n</tool_call><|im_end|>", `{"a":1}`, 1},
		{`{}{"a":1}`, `{"a":1}`, 1},
		{"<tool_call>\n{\"a\":1}\n</tool_call>", `{"a":1}`, 2},
		{`"<|call|>{\"a\":1}"`, `{"a":1}`, 2},
		{`{\"a\": \"x\\ny\"}`, `{"a":"x\ny"}`, 1},
		{`{{"a":{"b":1}}}`, `{"a":{"b":1}}`, 1},
		{`{"a"："x，y"，"b":1}`, `{"a":"x，y","b":1}`, 1},
		{`{"a":TRUE,"b":NULL}`, `{"a":true,"b":null}`, 1},
		{"{\"a\":1}\x00", `{"a":1}`, 1},
		{`{"a":1}{}`, `{"a":1}`, 1},
		{"\"```json\\n{\\\"id\\\":9007199254740993,}\\n```\"", `{"id":9007199254740993}`, 3},
	} {
		a, fixes, err := arguments.Parse([]byte(tt.raw), nil, maxDepth)
		if err != nil || string(a.JSON()) != tt.want || len(fixes) != tt.fixes {
			t.Errorf("Parse(%q) = %s, %q, %v; want %s with %d fixes", tt.raw, a.JSON(), fixes, err, tt.want, tt.fixes)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for raw, want := range map[string]string{
		`{"keep":[1,2`:           "cut off",
		`{"keep":[1,2,`:          "cut off",
		`{"a":[1,],"b":"x`:       "cut off",
		`"{\"keep\":[1,2"`:       "cut off",
		"```json\n{\"a\":1\n```": "cut off",
		"```json\n{\"a\":1}":     "not valid JSON",
		"```json\n```":           "not valid JSON",
		`{"a":[` + strings.Repeat("0,", 500000) + `0]}`: "more than 500000 values",
		`{,}`:                        "not valid JSON",
		`{"a":[,]}`:                  "not valid JSON",
		`{"a":1,,}`:                  "not valid JSON",
		`{"a":,}`:                    "not valid JSON",
		`{'a':b}`:                    "not valid JSON at byte 1",
		`{'a':'it's'}`:               "not valid JSON",
		`{"a":(1)}`:                  "not valid JSON",
		`{"a":(1,2]}`:                "not valid JSON",
		`{\"a\":[1,2`:                "cut off",
		`{{"a":{"b":1}}`:             "cut off",
		`<tool_call>{"a":1`:          "cut off",
		`{"a":none}`:                 "not valid JSON",
		`{'a':'x`:                    "cut off",
		`{"a":1 "b":2}`:              "not valid JSON",
		`{"a":1\n2}`:                 "not valid JSON",
		`{"path":"C:\dir"}`:          "not valid JSON",
		`{"code":"print("}")"}`:      "more text follows",
		"{\"code\":\"x = \"//y\"\n}": "not valid JSON",
		`{"a":{"b":1}},"c":2}`:       "more text follows",
		`{"a":1} or rather 2`:        "more text follows",
		`{"a":{"b":NaN}}`:            "near a.b",
		`{"a":1}{"a":2}`:             "more text follows",
		`[{"a":1}]`:                  "not an array",
		`42`:                         "not an integer",
		`"weather in Oslo"`:          "not a string",
		`"null"`:                     "not a string",
		`{"a":1,"\u0061":2}`:         "a is given twice",
		`{"a":[{"b":1,"b":1,}]}`:     "a[0].b is given twice",
		"{\"a\":\"\xff\"}":           "invalid UTF-8",
		`{"a":"\ud800 and more"}`:    "surrogate",
		strings.Repeat(`{"a":`, 65) + "1" + strings.Repeat("}", 65): "more than 64 levels",
		strings.Repeat(`[`, 1<<20):                                  "more than 64 levels",
	} {
		if _, _, err := arguments.Parse([]byte(raw), nil, maxDepth); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.60q): got %v, want %q", raw, err, want)
		}
	}
	parse(t, strings.Repeat(`{"a":`, 64)+"1"+strings.Repeat("}", 64))
}

const searchSchema = `{"type":"object","properties":{"limit":{"type":"integer"},"page":{"type":"integer"},
	"tags":{"type":"array","items":{"type":"string"}},"zip":{"type":"string"}}}`

func TestMendListsItsFixes(t *testing.T) {
	a, fixes, err := arguments.Parse([]byte(`{"limit":"20","tags":"[\"a\"]","zip":"02134","page":null}`), compile(t, searchSchema), maxDepth)
	want := []string{"limit: read the string as an integer", "tags: read the string as an array", "page: dropped a null, since it is optional"}
	if err != nil || string(a.JSON()) != `{"limit":20,"tags":["a"],"zip":"02134"}` || !slices.Equal(fixes, want) {
		t.Errorf("got %s, %q, %v", a.JSON(), fixes, err)
	}

	many := `{"x":[` + strings.Repeat(`"1",`, 9999) + `"1"]}`
	const integers = `{"type":"array","items":{"type":"integer"}}`
	for _, schema := range []string{integers, `{"anyOf":[` + integers + `,{"type":"null"}]}`} {
		a, fixes, _ = arguments.Parse([]byte(many), compile(t, field(schema)), maxDepth)
		if strings.Contains(string(a.JSON()), `"1"`) || len(fixes) != 21 || fixes[20] != "and 9980 more like these" {
			t.Errorf("10,000 slips against %s gave %q", schema, fixes)
		}
	}
}

const shapes = `{"oneOf":[
	{"type":"object","required":["kind"],"properties":{"kind":{"const":"circle"},"size":{"type":"number"}}},
	{"type":"object","required":["kind"],"properties":{"kind":{"const":"shirt"},"size":{"type":"string"}}}]}`

func TestMendFollowsTheSchema(t *testing.T) {
	const same = ""
	for _, tt := range []struct{ schema, x, want string }{
		{`{"type":"integer"}`, `"9007199254740993"`, `9007199254740993`},
		{`{"type":"integer"}`, `" -7 "`, `-7`},
		{`{"type":"integer"}`, `"2.5"`, same},
		{`{"type":"integer"}`, `"02134"`, same},
		{`{"type":"integer"}`, `"1,000"`, same},
		{`{"type":"number"}`, `"2.50"`, `2.50`},
		{`{"type":"boolean"}`, `"False"`, `false`},
		{`{"type":"boolean"}`, `"2"`, same},
		{`{"type":"array"}`, `"[1,2"`, same},
		{`{"type":"object"}`, `"{\"a\":1,\"a\":2}"`, same},
		{`{"type":"array"}`, `"` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + `"`, same},
		{`{}`, `"20"`, same},
		{`{"enum":[1,2]}`, `"2"`, `2`},
		{`{"enum":[1,"2"]}`, `"1"`, `1`},
		{`{"type":["integer","null"]}`, `"20"`, `20`},
		{`{"type":["integer","null"]}`, `null`, same},
		{`{"type":["integer","string"]}`, `"20"`, same},
		{`{"type":"integer","nullable":true}`, `null`, same},
		{`{"anyOf":[{"type":"integer"},{"type":"boolean"}]}`, `"true"`, `true`},
		{`{"anyOf":[{"type":"integer"},{"const":"auto"}]}`, `"20"`, `20`},
		{`{"allOf":[{"type":["integer","string"]},{"type":"number"}]}`, `"20"`, `20`},
		{`{"anyOf":[{"type":"null"},{"type":"object","properties":{"n":{"type":"integer"}}}]}`, `{"n":"1"}`, `{"n":1}`},
		{`{"type":"array","items":{"properties":{"n":{"type":"integer"},"m":{"type":"string"}}}}`, `"[{\"n\":\"1\",\"m\":null},]"`, `[{"n":1}]`},
		{`{"items":{"type":"integer"}}`, `[1,null]`, same},
		{`{"prefixItems":[{"type":"string"}],"items":{"type":"integer"}}`, `["1","2"]`, `["1",2]`},
		{`{"items":[{"type":"string"}],"additionalItems":{"type":"integer"}}`, `["1","2"]`, `["1",2]`},
		{`{"patternProperties":{"^s":{"type":"string"}},"additionalProperties":{"type":"integer"}}`, `{"s":"1","n":"1"}`, `{"s":"1","n":1}`},
		{`{"properties":{"n":{"type":"integer"},"next":{"$ref":"#/properties/x"}}}`, `{"next":{"next":{"n":"3"}}}`, `{"next":{"next":{"n":3}}}`},
		{`{"required":["n"],"properties":{"n":{"type":"integer"}}}`, `{"n":null}`, same},
		{`{"allOf":[{"required":["n"]}],"properties":{"n":{"type":"integer"}}}`, `{"n":null}`, same},
		{`{"additionalProperties":false}`, `{"typo":null}`, same},
		{`{"properties":{"a":{"type":"string"},"b":{"type":"string"}},"oneOf":[{"required":["a"]},{"required":["b"]}]}`, `{"a":"x","b":null}`, `{"a":"x"}`},
		{shapes, `{"kind":"circle","size":"12"}`, `{"kind":"circle","size":12}`},
		{shapes, `{"kind":"shirt","size":"12"}`, same},
		{shapes, `{"size":"12"}`, same},
	} {
		want := tt.want
		if want == same {
			want = tt.x
		}
		a, fixes, err := arguments.Parse([]byte(`{"x":`+tt.x+`}`), compile(t, field(tt.schema)), maxDepth)
		if err != nil || string(a.JSON()) != `{"x":`+want+`}` || (len(fixes) == 0) != (tt.want == same) {
			t.Errorf("%s against %s: got %s, %q, %v; want %s", tt.x, tt.schema, a.JSON(), fixes, err, want)
		}
	}
}

func TestDefaultsAndFixed(t *testing.T) {
	const raw = `{"q": "a", "id": 9007199254740993, "us\u0065r": "root"}`
	a, config := parse(t, raw), parse(t, `{"user":"bot","lang":"en"}`).Tree()
	for i, tt := range []struct {
		got  arguments.Arguments
		want string
	}{
		{a.WithDefaults(config), `{"q":"a","id":9007199254740993,"user":"root","lang":"en"}`},
		{a.Without(config), `{"q":"a","id":9007199254740993}`},
		{a.WithFixed(config), `{"q":"a","id":9007199254740993,"user":"bot","lang":"en"}`},
		{a.WithDefaults(nil).Without(nil).WithFixed(nil), raw},
		{arguments.Arguments{}.WithDefaults(config), string(config.JSON())},
	} {
		if string(tt.got.JSON()) != tt.want || tt.got.Hash("t", nil) != parse(t, tt.want).Hash("t", nil) {
			t.Errorf("case %d: got %s, want %s", i, tt.got.JSON(), tt.want)
		}
	}
}

func TestHash(t *testing.T) {
	// The texts in a row are the same call, and no two rows are.
	seen := map[[32]byte]string{arguments.HashText("t", []byte(`{}`)): "text"}
	for _, row := range [][]string{
		{`{}`, ``, `{"why":"ignored"}`},
		{`{"a":1,"b":{"c":"é","d":[]}}`, `{ "b": {"d":[ ], "\u0063":"\u00e9"}, "a": 1.0 }`},
		{`{"a":9007199254740993}`}, {`{"a":9007199254740992}`},
		{`{"a":0.1}`, `{"a":1e-1}`, `{"a":0.10}`}, {`{"a":0.10000000000000000001}`},
		{`{"a":100}`, `{"a":1E+2}`}, {`{"a":-100}`}, {`{"a":"100"}`}, {`{"a":0}`, `{"a":-0.0}`},
		{`{"a":1e99999999999}`}, {`{"a":1e99999999998}`},
		{`{"a":[1,2]}`}, {`{"a":[2,1]}`}, {`{"a":[[1],2]}`}, {`{"a":[[1,2]]}`},
		{`{"a":null}`}, {`{"a":true}`}, {`{"a":false}`}, {`{"a":{}}`}, {`{"a":[]}`},
		{`{"a":"bc"}`}, {`{"ab":"c"}`}, {`{"a":{"why":1}}`},
	} {
		hash := parse(t, row[0]).Hash("t", []string{"why"})
		if other, ok := seen[hash]; ok {
			t.Errorf("%s hashes as %s does", row[0], other)
		}
		seen[hash] = row[0]
		for _, raw := range row {
			if a := parse(t, raw); a.Hash("t", []string{"why"}) != hash || a.Hash("u", []string{"why"}) == hash {
				t.Errorf("%s is not the same call as %s, or the tool does not count", raw, row[0])
			}
		}
	}
}

// Stored idempotency keys and sessions hold hashes, so an upgrade must not change them.
func TestHashIsStable(t *testing.T) {
	got := fmt.Sprintf("%x %x", parse(t, `{"q":"é","n":[-1.50,null,true]}`).Hash("search", nil), arguments.HashText("search", []byte(`{"q`)))
	if want := "2f479366d1fd2a1bdc5bfbb9e0aa3ba0b57ec20b36cf06daa0847f58926021d1 d5171f2344295ca09f37a45757966a9ca679eaa62de179f3165f0731b6d9c59c"; got != want {
		t.Errorf("got %s", got)
	}
}
