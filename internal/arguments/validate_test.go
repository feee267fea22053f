package arguments_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/arguments"
)

// finding returns Validate's message, or "" if raw is valid.
func finding(t *testing.T, s *arguments.Schema, raw string) string {
	t.Helper()
	if err := s.Validate(parse(t, raw)); err != nil {
		return err.Error()
	}
	return ""
}

func TestValidateNamesEveryFault(t *testing.T) {
	s := compile(t, `{"type":"object","additionalProperties":false,"required":["query"],"properties":{"query":{"type":"string"},
		"limit":{"type":"integer","maximum":100},"sort":{"enum":["newest","oldest"]},"tags":{"items":{"type":"string"}}}}`)
	got := finding(t, s, `{"querry":"secret","limit":500,"sort":"new","tags":["a",7],"zzz":1}`)
	want := `limit: must be at most 100; querry: is not a known field (did you mean query?); query: is required and must be a string; ` +
		`sort: must be one of "newest", "oldest" (did you mean "newest"?); zzz: is not a known field (the fields are limit, query, sort, tags); ` +
		`tags[1]: must be a string, not a number`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestValidateMessages(t *testing.T) {
	for _, tt := range []struct{ schema, x, want string }{
		{`{"type":"integer"}`, `2.5`, `x: must be an integer, not a fraction`},
		{`{"type":"string","enum":["c","f"]}`, `1`, `x: must be one of "c", "f"`},
		{`{"maximum":9007199254740992}`, `9007199254740993`, `x: must be at most 9007199254740992`},
		{`{"multipleOf":0.01}`, `19.99`, ``},
		{`{"multipleOf":0.01,"minimum":20}`, `19.999`, `x: must be a multiple of 0.01; x: must be at least 20`},
		{`{"maxLength":1,"pattern":"^a"}`, `"bé"`, `x: must have at most 1 character, not 2; x: must match the pattern ^a`},
		{`{"minItems":3,"uniqueItems":true}`, `[1,1]`, `x: must have at least 3 items, not 2; x: must not repeat an item, but [0] and [1] are equal`},
		{`false`, `1`, `x: is not allowed; leave it out`},
		{`{"not":{"required":["a","b"]}}`, `{"a":1,"b":1}`, `x: must not have a together with b`},
		{`{"dependentRequired":{"a":["b"]}}`, `{"a":1}`, `x.b: is required with a`},
		{`{"propertyNames":{"maxLength":1}}`, `{"ab":1}`, `the name ab must have at most 1 character, not 2`},
		{`{"additionalProperties":false}`, `{"a\nb":1}`, `x."a\nb": is not a known field`},
		{`{"anyOf":[{"type":"integer"},{"type":"null"}]}`, `"a"`, `x: must be an integer or null, not a string`},
		{`{"anyOf":[{"type":"integer"},{"const":"auto"}]}`, `"a"`, `x: must be "auto", or an integer`},
		{`{"anyOf":[{"type":"integer","minimum":1},{"type":"null"}]}`, `0`, `x: must be at least 1`},
		{`{"anyOf":[{"required":["a"]},{"required":["b"]}]}`, `{}`, `x: fix one of these: (x.a: is required) or (x.b: is required)`},
		{`{"oneOf":[{"required":["a"]},{"required":["b"]}]}`, `{"a":1,"b":1}`, `x: must have only one of a, b`},
		{shapes, `{"kind":"circle","size":"big"}`, `x.size: must be a number, not a string`},
		{shapes, `{"kind":"square"}`, `x.kind: must be one of "circle", "shirt"`},
		{`{"items":{"minimum":0}}`, `[1,1e999999999]`, `x[1]: a number may have at most 1000 digits, and an exponent within ±1000`},
		{`{"type":"integer"}`, strings.Repeat("7", 1<<20), `x: a number may have at most 1000 digits, and an exponent within ±1000`},
		{`{"type":"integer","minimum":0}`, `0e999999999`, ``},

		// The habits of older drafts and of OpenAPI.
		{`{"minimum":0,"exclusiveMinimum":true}`, `0`, `x: must be more than 0`},
		{`{"maximum":0,"exclusiveMaximum":false}`, `0`, ``},
		{`{"items":[{"type":"string"}],"additionalItems":false}`, `["a",1]`, `x[1]: is not allowed; leave it out`},
		{`{"properties":{"a":{"type":"string","required":true}}}`, `{}`, `x.a: is required and must be a string`},
		{`{"dependencies":{"a":["b"]}}`, `{"a":1}`, `x.b: is required with a`},
		{`{"type":"string","enum":["a"],"nullable":true}`, `null`, ``},
		{`{"$id":"#/properties/x","examples":"a","format":"email","type":"string"}`, `"a"`, ``},
		{`{"$ref":"#n","definitions":{"n":{"id":"#n","type":"integer"}}}`, `"a"`, `x: must be an integer, not a string`},
		{`{"required":["format"],"properties":{"format":{"const":{"title":1}}}}`, `{}`, `x.format: is required and must be {"title":1}`},
		{`{"pattern":"^[\\u0061-\\u0063]$"}`, `"b"`, ``},
		{`{"pattern":"^[\\u0061-\\u0063]$"}`, `"d"`, `x: must match the pattern ^[\u0061-\u0063]$`},
	} {
		for _, draft := range []string{"", `"$schema":"http://json-schema.org/draft-04/schema#",`, `"$schema":"http://json-schema.org/draft-07/schema",`} {
			s := compile(t, "{"+draft+field(tt.schema)[1:])
			if got := finding(t, s, `{"x":`+tt.x+`}`); got != tt.want {
				t.Errorf("%.40s against %s%s:\ngot  %s\nwant %s", tt.x, draft, tt.schema, got, tt.want)
			}
		}
	}
}

func TestMessageIsBounded(t *testing.T) {
	var choices, members []string
	for i := range 5000 {
		choices = append(choices, fmt.Sprintf(`"zone-%d"`, i))
		members = append(members, fmt.Sprintf(`"%s%d":1`, strings.Repeat("é", 100), i))
	}
	s := compile(t, `{"required":["zone"],"properties":{"x":{"additionalProperties":false,"items":{"type":"string"}},"zone":{"enum":[`+strings.Join(choices, ",")+`]}}}`)
	for _, x := range []string{`[` + strings.Repeat("1,", 20000) + `1]`, `{` + strings.Join(members, ",") + `}`} {
		if got := finding(t, s, `{"x":`+x+`}`); len(got) > 2100 || !strings.HasPrefix(got, `zone: is required and must be one of "zone-0", `) {
			t.Errorf("%d bytes: %.300s", len(got), got)
		}
	}
}

func TestCostlyChecksAreRefused(t *testing.T) {
	s := compile(t, `{"anyOf":[
		{"properties":{"op":{"const":"and"},"of":{"$ref":"#"}}},
		{"properties":{"op":{"const":"or"},"of":{"$ref":"#"}}}]}`)
	nested := func(depth int) string {
		return strings.Repeat(`{"op":"or","of":`, depth) + `{"n":"1"}` + strings.Repeat("}", depth)
	}
	if got := finding(t, s, nested(10)); got != "" {
		t.Errorf("10 levels: %s", got)
	}
	a, _, err := arguments.Parse([]byte(nested(60)), s, maxDepth)
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Validate(a); err == nil || !strings.Contains(err.Error(), "too intricate") {
		t.Errorf("2^60 steps: %v", err)
	}
}

func TestWhatCannotBeCheckedRefusesNothing(t *testing.T) {
	const lookahead = `{"pattern":"^(?!a)"}`
	for schema, x := range map[string]string{
		lookahead:                   `"a"`,
		`{"not":` + lookahead + `}`: `"a"`,
		`{"oneOf":[` + lookahead + `,{"const":"a"}]}`:                              `"a"`,
		`{"if":` + lookahead + `,"then":false}`:                                    `"a"`,
		`{"patternProperties":{"^(?!a)":{"type":"null"}},"properties":{"a":true}}`: `{"a":1}`,
		`{"patternProperties":{"^(?!a)":true},"additionalProperties":false}`:       `{"b":1}`,
		`{"oneOf":[{"allOf":[{"$ref":"#/properties/x"}]},{"required":["b"]}]}`:     `{"a":1}`,
	} {
		s, warnings, err := arguments.Compile(normalize(t, `{"required":["x"],"properties":{"x":`+schema+`}}`))
		if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "x.") {
			t.Fatalf("%s: %q, %v", schema, warnings, err)
		}
		if got := finding(t, s, `{"x":`+x+`}`); got != "" || finding(t, s, `{}`) == "" {
			t.Errorf("%s: refused a good call (%s), or checks nothing", schema, got)
		}
	}
}

func TestAnUncheckedFormatRefusesNothing(t *testing.T) {
	const date, moment = `{"type":"string","format":"date"}`, `{"type":"string","format":"date-time"}`
	for _, tt := range []struct{ schema, good, bad string }{
		{`{"oneOf":[` + date + `,` + moment + `]}`, `"2026-01-02"`, `1`},
		{`{"oneOf":[{"items":` + date + `},{"items":` + moment + `}]}`, `["2026-01-02"]`, `[1]`},
		{`{"type":"string","not":` + date + `}`, `"soon"`, `1`},
		{`{"type":"string","if":` + date + `,"then":{"minLength":10}}`, `"soon"`, `1`},

		// What does not depend on the format is still checked.
		{`{"properties":{"a":` + date + `},"oneOf":[{"required":["a"]},{"required":["b"]}]}`, `{"b":1}`, `{"a":"","b":1}`},
		{`{"properties":{"a":` + date + `},"unevaluatedProperties":false}`, `{"a":""}`, `{"b":1}`},
	} {
		s := compile(t, field(tt.schema))
		if good, bad := finding(t, s, `{"x":`+tt.good+`}`), finding(t, s, `{"x":`+tt.bad+`}`); good != "" || bad == "" {
			t.Errorf("%s: found %q in the good call, and %q in the bad one", tt.schema, good, bad)
		}
	}
}

func TestCompileLoadsNothing(t *testing.T) {
	file := filepath.Join(t.TempDir(), "schema.json")
	os.WriteFile(file, []byte(`{"type":"string"}`), 0o600)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a $ref was fetched") }))
	defer server.Close()

	fileURL := "file:///" + strings.TrimPrefix(filepath.ToSlash(file), "/")
	for _, schema := range []string{field(`{"$ref":"` + fileURL + `"}`), field(`{"$ref":"` + server.URL + `"}`), `{"type":`} {
		if _, _, err := arguments.Compile(jsontext.Value(schema)); err == nil {
			t.Errorf("%s compiled", schema)
		}
		if got := finding(t, arguments.Lazy(jsontext.Value(schema)), `{"x":1}`); got != "" {
			t.Errorf("Lazy(%s): %s", schema, got)
		}
	}
}

func TestLazyIsSharedSafely(t *testing.T) {
	s := arguments.Lazy(jsontext.Value(searchSchema))
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			a, _, _ := arguments.Parse([]byte(`{"limit":"2","zip":[1,2]}`), s, maxDepth)
			if err := s.Validate(a); err == nil || err.Error() != "zip: must be a string, not an array" {
				t.Error(err)
			}
		})
	}
	group.Wait()
}
