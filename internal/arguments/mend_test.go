package arguments_test

import (
	"cmp"
	"strings"
	"testing"

	"toolproxy/internal/arguments"
	"toolproxy/internal/jsontree"
)

const (
	refused = "refused"
	leftOut = "left out"

	stringList = `{"type":"array","items":{"type":"string"}}`
	userList   = `{"type":"array","items":{"type":"object","properties":{"id":{"type":"integer"}}}}`
	units      = `{"enum":["celsius","in_progress","-created","1m"]}`
)

func TestSlipsWithOneMeaningAreMended(t *testing.T) {
	for _, tt := range []struct{ schema, x, want string }{
		// A type's other spelling.
		{`{"type":"string"}`, `3`, `"3"`},
		{`{"type":"string"}`, `1.10`, `"1.10"`},
		{`{"type":"string"}`, `false`, `"false"`},
		{`{"type":"string"}`, `{"a":1}`, refused},
		{`{"enum":["1","2"]}`, `2`, `"2"`},
		{`{"enum":["1","2"]}`, `3`, refused},
		{`{"type":"integer"}`, `20.0`, `20`},
		{`{"type":"integer"}`, `"-2e1"`, `-20`},
		{`{"type":"integer"}`, `9007199254740993.00`, `9007199254740993`},
		{`{"type":"integer"}`, `"'5'"`, `5`},
		{`{"type":"integer"}`, `["5"]`, `5`},
		{`{"type":"string"}`, `"'5'"`, `"'5'"`},
		{`{"type":"integer"}`, `20.5`, refused},
		{`{"type":"integer"}`, `true`, refused},
		{`{"type":"number"}`, `20.0`, `20.0`},
		{`{"type":"boolean"}`, `"Yes"`, `true`},
		{`{"type":"boolean"}`, `0`, `false`},
		{`{"type":["boolean","string"]}`, `1`, refused},

		// Placeholders.
		{`{"type":"integer"}`, `""`, leftOut},
		{`{"type":"integer"}`, `"undefined"`, leftOut},
		{`{"type":"integer"}`, `{}`, leftOut},
		{`{"type":["integer","null"]}`, `""`, leftOut},
		{`{"type":["integer","null"]}`, `"None"`, `null`},
		{`{"type":"string","pattern":"^\\d+$"}`, `""`, leftOut},
		{`{"type":"string","minLength":1}`, `""`, leftOut},
		{`{"type":"string"}`, `""`, `""`},
		{`{"type":"string"}`, `"null"`, `"null"`},
		{units, `" "`, leftOut},
		{units, `"none"`, refused},
		{`{"enum":["none","all"]}`, `"None"`, `"none"`},
		{stringList, `""`, leftOut},
		{stringList, `"null"`, leftOut},
		{stringList, `{}`, refused},
		{`{"required":["n"],"properties":{"n":{"type":"integer"}}}`, `{"n":""}`, refused},
		{`{"items":{"type":"integer"}}`, `[1,""]`, refused},

		// Arrays.
		{stringList, `"green tea"`, `["green tea"]`},
		{stringList, `7`, `["7"]`},
		{stringList, `"['a', 'b']"`, `["a","b"]`},
		{`{"type":"array"}`, `"[(1, 2), ('a',)]"`, `[[1,2],["a"]]`},
		{stringList, `"a,b"`, refused},
		{stringList, `"a\nb"`, refused},
		{stringList, `"[a b]"`, refused},
		{stringList, `"['a', 'b'"`, refused},
		{`{"type":"array","items":{"type":"integer"}}`, `"7"`, `[7]`},
		{`{"type":"array","items":{"type":"integer"}}`, `"1 2"`, refused},
		{`{"type":"array","items":{"enum":["a, b","c"]}}`, `"A, B"`, `["a, b"]`},
		{`{"type":"array","items":{"type":"array"}}`, `[1,2]`, refused},
		{userList, `{"id":"1"}`, `[{"id":1}]`},
		{userList, `"{'id': 1}"`, `[{"id":1}]`},
		{userList, `{"item":[{"id":1}]}`, refused},
		{userList, `"{\"item\":[{\"id\":1}]}"`, refused},
		{`{"type":"string"}`, `["tea"]`, `"tea"`},
		{`{"type":"string"}`, `["a","b"]`, refused},
		{units, `["Celsius"]`, `"celsius"`},
		{units, `["centigrade"]`, refused},
		{`{"anyOf":[{"required":["a"],"properties":{"b":{"type":"array"}}},{"properties":{"b":{"const":"x"}}}]}`, `{"b":["1"]}`, refused},

		// Choices.
		{units, `"Celsius"`, `"celsius"`},
		{units, `"In Progress "`, `"in_progress"`},
		{units, `"\"celsius\""`, `"celsius"`},
		{units, `"centigrade"`, refused},
		{units, `"created"`, refused},
		{units, `"1M"`, refused},
		{`{"enum":["mb","MB"]}`, `"Mb"`, refused},
		{`{"anyOf":[{"const":"a"},{"const":"b"},{"type":"null"}]}`, `"B"`, `"b"`},
		{shapes, `{"size":12,"kind":"Shirt"}`, `{"size":"12","kind":"shirt"}`},

		// Names.
		{`{"required":["user_id"],"properties":{"user_id":{"type":"integer"}}}`, `{"userId":"1"}`, `{"user_id":1}`},
		{`{"additionalProperties":false,"properties":{"query":{}}}`, `{"Query":1}`, `{"query":1}`},
		{`{"additionalProperties":false,"properties":{"query":{}}}`, `{"Query":1,"query":2}`, refused},
		{`{"additionalProperties":false,"properties":{"query":{}}}`, `{"querry":1}`, refused},
		{`{"properties":{"query":{}}}`, `{"Query":1}`, `{"Query":1}`},
	} {
		s := compile(t, field(tt.schema))
		a, fixes, err := arguments.Parse([]byte(`{"x":`+tt.x+`}`), s, maxDepth)
		if err != nil {
			t.Fatal(err)
		}
		got := strings.TrimSuffix(strings.TrimPrefix(string(a.JSON()), `{"x":`), `}`)
		switch {
		case s.Validate(a) != nil && got == tt.x:
			got = refused
		case s.Validate(a) != nil:
			got += ", which is invalid"
		case got == "{":
			got = leftOut
		}
		if got != tt.want || (len(fixes) == 0) != (got == refused || got == tt.x) {
			t.Errorf("%s against %s: got %s, %q; want %s", tt.x, tt.schema, got, fixes, tt.want)
		}
	}
}

func TestArgumentsComeOutOfAnEnvelope(t *testing.T) {
	for schema, want := range map[string]string{
		`{"required":["q"]}`:                           `{"q":1}`,
		`{"required":["q"],"properties":{"input":{}}}`: `{"input":{"q":1}}`,
		`{"required":["other"]}`:                       `{"input":{"q":1}}`,
	} {
		if a, _, _ := arguments.Parse([]byte(`{"input":{"q":1}}`), compile(t, schema), maxDepth); string(a.JSON()) != want {
			t.Errorf("%s: got %s, want %s", schema, a.JSON(), want)
		}
	}
}

func TestUnknownFields(t *testing.T) {
	s := compile(t, `{"properties":{"state":{},"labels":{"items":{"properties":{"name":{}}}},"free":{"type":"object"},
		"open":{"properties":{"a":{}},"additionalProperties":true}},"anyOf":[{"properties":{"title":{}}}]}`)
	for _, tt := range []struct{ raw, all, typos string }{
		{`{"state":1,"title":1,"free":{"b":1},"open":{"b":1}}`, "", ""},
		{`{"status":"closed"}`, "status (did you mean state?)", "status (did you mean state?)"},
		{`{"zz":1,"labels":[{"nme":1}],"yy":1}`,
			"zz (the fields are free, labels, open, state, title); labels[0].nme (did you mean name?); yy", "labels[0].nme (did you mean name?)"},
	} {
		if all, typos := s.UnknownFields(parse(t, tt.raw), false), s.UnknownFields(parse(t, tt.raw), true); all != tt.all || typos != tt.typos {
			t.Errorf("%s: got %q and %q", tt.raw, all, typos)
		}
	}
}

func TestFitPresets(t *testing.T) {
	normal, _ := jsontree.Parse([]byte(`{"properties":{"n":{"type":"integer"}},"oneOf":[{"properties":{"on":{"type":"boolean"}}}]}`))
	for text, want := range map[string]string{`{"n":"5","on":"true"}`: `{"n":5,"on":true}`, `{"n":""}`: "n: must be an integer, not a string"} {
		presets, _ := jsontree.Parse([]byte(text))
		fitted, err := arguments.FitPresets(presets, normal)
		if got := string(fitted.JSON()); err == nil && got != want || err != nil && err.Error() != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

func TestAnAdvisorySchemaRenamesAndDropsNothing(t *testing.T) {
	s := compile(t, `{"additionalProperties":false,"required":["type"],"properties":{"type":{},"n":{"type":"integer"},
		"tags":`+stringList+`,"unit":`+units+`,"due":{"type":["integer","null"]}}}`)
	for _, tt := range []struct {
		raw, advised, strict string
		altered              int
	}{
		{`{"Type":"a"}`, ``, `{"type":"a"}`, 1},
		{`{"n":null,"tags":""}`, ``, `{}`, 2},
		{`{"input":{"type":"a"}}`, ``, `{"type":"a"}`, 1},
		{`{"unit":"Celsius"}`, ``, `{"unit":"celsius"}`, 0},
		{`{'n':'2',"due":"null"}`, `{"n":2,"due":null}`, `{"n":2,"due":null}`, 0},
	} {
		advised, _, _ := arguments.Parse([]byte(tt.raw), s.Advisory(), maxDepth)
		if string(advised.JSON()) != cmp.Or(tt.advised, tt.raw) || advised.Altered() != nil {
			t.Errorf("%s under advise: got %s, %q", tt.raw, advised.JSON(), advised.Altered())
		}
		strict, _, _ := arguments.Parse([]byte(tt.raw), s, maxDepth)
		if string(strict.JSON()) != tt.strict || len(strict.Altered()) != tt.altered {
			t.Errorf("%s: got %s, %q", tt.raw, strict.JSON(), strict.Altered())
		}
	}
}

func TestOnlyACallThatWouldHaveFailedWasBroken(t *testing.T) {
	s := compile(t, field(`{"type":"integer"}`))
	for raw, want := range map[string][2]bool{`{"x":1}`: {}, `{"x":1.0}`: {}, `{"x":"1"}`: {true, false}, `{x:1}`: {true, true}} {
		strict, _, _ := arguments.Parse([]byte(raw), s, maxDepth)
		advised, _, _ := arguments.Parse([]byte(raw), s.Advisory(), maxDepth)
		if got := [2]bool{strict.WasBroken(), advised.WasBroken()}; got != want {
			t.Errorf("%s: got %v", raw, got)
		}
	}
}
