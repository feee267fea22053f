package schema

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
	"pgregory.net/rapid"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/schema/schematest"
	_ "toolproxy/internal/testutil/seeded"
)

func read(t rapid.TB, text string) *jsontree.Value {
	t.Helper()
	if v, err := jsontree.Parse([]byte(text)); err == nil {
		return v
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		t.Fatal(err)
	}
	v, _ := jsontree.YAML{}.Convert(&document)
	return v
}

func normalize(t rapid.TB, text string) *jsontree.Value {
	t.Helper()
	normal, mistakes := Normalize(read(t, text))
	if mistakes != nil {
		t.Fatalf("%s: %q", text, mistakes)
	}
	return normal
}

func validator(t rapid.TB, s *jsontree.Value) func(*jsontree.Value) bool {
	t.Helper()
	compiled, _, err := Compile(s)
	if err != nil {
		t.Fatalf("%s: %v", s.JSON(), err)
	}
	return func(v *jsontree.Value) bool {
		value, _ := jsonschema.UnmarshalJSON(bytes.NewReader(v.JSON()))
		return compiled.Validate(value) == nil
	}
}

func wantSchema(t *testing.T, source string, got *jsontree.Value, want string) {
	t.Helper()
	if !got.Equal(read(t, want)) {
		t.Errorf("%s\n got %s\nwant %s", source, got.JSON(), want)
	}
}

func TestANormalSchemaStaysByteForByte(t *testing.T) {
	const text = `{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","properties":{"z":{"maximum":9007199254740993,"x-a":1},` +
		`"not":{"$ref":"#/definitions/a~1b%20c"},"nullable":{"default":{"items":[1],"$ref":"x"},"pattern":"^(?!a)"}},"required":[],"definitions":{"a/b c":{"$ref":"#"}}}`
	if got := string(normalize(t, text).JSON()); got != text {
		t.Error(got)
	}
}

func TestNormalize(t *testing.T) {
	for source, want := range map[string]string{
		`{type: string, enum: [02134, 1.10, 0x1F, True, .5], default: 7}`:         `{type: string, enum: ["02134", "1.10", "0x1F", "True", ".5"], default: "7"}`,
		`{type: Int, enum: ["1", 02, +3], minimum: 0x10, maxLength: "5"}`:         `{type: integer, enum: [1, 2, 3], minimum: 16, maxLength: 5}`,
		`{$schema: x, properties: {a: {required: true}, b: {required: false}}}`:   `{properties: {a: {}, b: {}}, required: [a]}`,
		`{minimum: 1, exclusiveMinimum: true, exclusiveMaximum: false}`:           `{exclusiveMinimum: 1}`,
		`{items: [{type: file}], additionalItems: false}`:                         `{prefixItems: [{type: string, format: binary}], items: false}`,
		`{dependencies: {a: [b], c: {required: [d, d]}}}`:                         `{dependentRequired: {a: [b]}, dependentSchemas: {c: {required: [d]}}}`,
		`{type: string, enum: [a], nullable: true, example: a}`:                   `{type: [string, "null"], enum: [a, null], examples: [a]}`,
		`{title: t, const: 1, x-nullable: true}`:                                  `{title: t, anyOf: [{const: 1}, {type: "null"}]}`,
		`{example: a, examples: {first: {value: b}}}`:                             `{examples: [a]}`,
		`{"type":null,"description":[],"examples":"a","properties":[],"enum":[]}`: `{properties: {}}`,
		`{type: null, maxItems: 1e30}`:                                            `{type: "null"}`,

		`{type: boolean, enum: ["true", "False"], default: "false"}`: `{type: boolean, enum: [true, false], default: false}`,
		`{type: array, items: {type: string}, enum: [a, b]}`:         `{type: array, items: {type: string, enum: [a, b]}}`,
		`{type: array, enum: [[a], [b]]}`:                            `{type: array, enum: [[a], [b]]}`,
		`{type: integer, enum: [Low, High]}`:                         `{enum: [Low, High]}`,

		`{properties: {a: {items: [{const: 1}]}, b: {$ref: "#/properties/a/items/0"}}}`:                  `{properties: {a: {prefixItems: [{const: 1}]}, b: {$ref: "#/$defs/0"}}, $defs: {"0": {const: 1}}}`,
		`{items: {$ref: "#n", definitions: {n: {id: "#n", const: 1}}}}`:                                  `{items: {$ref: "#/$defs/n"}, $defs: {n: {const: 1}}}`,
		`{$id: "https://example.com/a", items: {$id: Node, items: {$ref: Node}}, not: {$ref: "a#"}}`:     `{items: {items: {$ref: "#/$defs/Node"}}, not: {$ref: "#"}, $defs: {Node: {items: {$ref: "#/$defs/Node"}}}}`,
		`{$id: "urn:a", items: {$ref: "#/$defs/b"}, $defs: {b: {$dynamicRef: "#c"}}, $dynamicAnchor: c}`: `{items: {$ref: "#/$defs/b"}, $defs: {b: {$ref: "#"}}}`,
		`{$ref: "#/components/a", components: {a: {const: 1}}}`:                                          `{$ref: "#/$defs/a", components: {a: {const: 1}}, $defs: {a: {const: 1}}}`,
	} {
		wantSchema(t, source, normalize(t, source), want)
	}
}

func TestMistakesAreNamedAndRefuseNothing(t *testing.T) {
	for source, want := range map[string]string{
		`{type: strng}`: `.type: must be one of "string"`, `{required: a}`: ".required: must be an array", `{minLength: -1}`: ".minLength: must be a whole number",
		`{minimum: 1e999999999}`: ".minimum: must be a number", `{properties: {a: string}}`: ".properties: must be made of schemas",
		`{$ref: other.json}`: `.$ref: "other.json" leads outside`, `{$ref: "#/$defs/gone"}`: `.$ref: "#/$defs/gone" points at no schema`,
	} {
		normal, mistakes := Normalize(read(t, `{required: [x], properties: {x: {oneOf: [`+source+`, {const: 1}], not: `+source+`}}}`))
		if len(mistakes) != 2 || !strings.HasPrefix(mistakes[0], "properties.x.oneOf[0]"+want) {
			t.Errorf("%s: %q, want %q", source, mistakes, want)
		}
		if valid := validator(t, normal); !valid(read(t, `{"x":1}`)) || valid(read(t, `{}`)) {
			t.Errorf("%s refuses a good call, or checks nothing: %s", source, normal.JSON())
		}
	}
}

func TestPatterns(t *testing.T) {
	valid := validator(t, normalize(t, `{"pattern":"^caf\\u00e9\\u{1F600}$"}`))
	if !valid(jsontree.NewString("café😀")) || valid(jsontree.NewString("cafe😀")) {
		t.Error(`\u is not enforced`)
	}
	for pattern, want := range map[string]bool{`\u00e9`: true, `\\u00`: true, `(?!a)`: false, `(a)\1`: false, `(`: false, `\ud83d\ude00`: false} {
		if CanCheckPattern(pattern) != want {
			t.Errorf("%s: want %v", pattern, want)
		}
	}
}

func TestAnySchemaBecomesNormal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source := read(t, schematest.Malformed(t))
		before := source.JSON()
		normal, _ := Normalize(source)
		validator(t, normal)
		if again, mistakes := Normalize(normal); mistakes != nil || !again.Equal(normal) || !bytes.Equal(source.JSON(), before) {
			t.Fatalf("%s\nbecame %s\nthen   %s %q", before, normal.JSON(), again.JSON(), mistakes)
		}
		RemoveFixed(normal, read(t, `{"a":1}`))
		MakeOptional(normal, read(t, `{"b":"x"}`), nil)
		validator(t, normal)
		Flatten(normal)
		validator(t, normal)
	})
}

func TestFlatten(t *testing.T) {
	const sets = "Give one of these sets of arguments (? marks an optional one): "
	for source, want := range map[string]string{
		`{properties: {a: {}}, anyOf: [{required: [a]}, {required: [b, c]}, {type: "null"}]}`:                           `{properties: {a: {}}, description: "` + sets + `(a) or (b, c)."}`,
		`{oneOf: [{properties: {k: {const: 1}, n: {}}, required: [k]}, {properties: {k: {enum: [2]}}, required: [k]}]}`: `{properties: {k: {anyOf: [{const: 1}, {enum: [2]}]}, n: {}}, required: [k], description: "` + sets + `(k=1, n?) or (k=2)."}`,
		`{allOf: [{properties: {n: {maximum: 9}}}, {properties: {n: {minimum: 1}}, required: [n]}]}`:                    `{properties: {n: {maximum: 9, minimum: 1}}, required: [n]}`,
		`{$ref: "#/$defs/a", $defs: {a: {allOf: [{$ref: "#/$defs/a"}, {required: [n]}]}}}`:                              `{required: [n]}`,
	} {
		s := normalize(t, source)
		Flatten(s)
		DropUnusedDefinitions(s)
		wantSchema(t, source, s, want)
	}
}

func TestPresets(t *testing.T) {
	const shapes = `{oneOf: [{$ref: "#/$defs/a"}, {required: [k, y], properties: {k: {const: b}}}], $defs: {a: {required: [k, x], properties: {k: {const: a}}}}}`
	for _, c := range []struct{ source, fixed, defaults, want string }{
		{shapes, `{k: a}`, `{}`, `{oneOf: [{required: [x], properties: {}}]}`},
		{shapes, `{}`, `{k: a}`, `{oneOf: [{required: [x], properties: {k: {const: a, default: a}}}, {required: [k, y], properties: {k: {const: b}}}]}`},
		{`{properties: {a: {type: string}, b: {$ref: "#/properties/a"}}}`, `{a: x}`, `{}`, `{properties: {b: {$ref: "#/$defs/a"}}, $defs: {a: {type: string}}}`},
		{`{required: [a], properties: {n: {$ref: "#"}}}`, `{a: 1}`, `{}`, `{properties: {n: {$ref: "#/$defs/root"}}, $defs: {root: {required: [a], properties: {n: {$ref: "#/$defs/root"}}}}}`},
		{`{$ref: "#/$defs/in", $defs: {in: {additionalProperties: false}}}`, `{key: 1}`, `{n: 1}`, `{additionalProperties: false, properties: {n: {default: 1}}}`},
	} {
		s := normalize(t, c.source)
		if !RemoveFixed(s, read(t, c.fixed)) {
			t.Errorf("%s does not fit %s", c.fixed, c.source)
		}
		MakeOptional(s, read(t, c.defaults), nil)
		wantSchema(t, c.source, s, c.want)
	}
	if s := normalize(t, shapes); RemoveFixed(s, read(t, `{k: c}`)) || !validator(t, s)(read(t, `{x: 1, y: 1}`)) {
		t.Errorf("a value that fits no branch should be reported, and leave the tool callable: %s", s.JSON())
	}
}

func drawRules(t *rapid.T, depth int, refs bool) string {
	var members, properties []string
	for _, name := range []string{"a", "b", "c"} {
		if rule := rapid.SampledFrom([]string{"", "", "{}", "{const: 1}", "{const: 2}"}).Draw(t, name); rule != "" {
			properties = append(properties, name+": "+rule)
		}
	}
	members = append(members, "properties: {"+strings.Join(properties, ", ")+"}", "required: "+rapid.SampledFrom([]string{"[]", "[]", "[a]", "[b]", "[a, c]"}).Draw(t, "required"))
	if depth > 0 {
		form := rapid.SampledFrom([]string{"allOf: [%s, %s]", "anyOf: [%s, %s]", "oneOf: [%s, %s]", "if: %s, then: %s", "not: {allOf: [%s, %s]}"}).Draw(t, "form")
		members = append(members, fmt.Sprintf(form, drawRules(t, depth-1, refs), drawRules(t, depth-1, refs)))
	}
	if refs && rapid.IntRange(0, 3).Draw(t, "ref") == 0 {
		members = append(members[:rapid.IntRange(0, len(members)).Draw(t, "beside")], `$ref: "#/$defs/d"`)
	}
	return "{" + strings.Join(members, ", ") + "}"
}

// A call fits the edited schema exactly when, with the preset, it fits the original.
func TestPresetsKeepTheMeaning(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source := normalize(t, "{allOf: ["+drawRules(t, rapid.IntRange(1, 2).Draw(t, "depth"), true)+"], $defs: {d: "+drawRules(t, 1, false)+"}}")
		preset, withoutFixed, withDefault := read(t, `{a: 1}`), source.Clone(), source.Clone()
		fits := RemoveFixed(withoutFixed, preset)
		MakeOptional(withDefault, preset, nil)
		original, fixed, defaulted := validator(t, source), validator(t, withoutFixed), validator(t, withDefault)
		for _, text := range []string{`{}`, `{b: 1}`, `{b: 2}`, `{c: 1}`, `{b: 1, c: 2}`, `{b: 2, c: 1}`} {
			call := read(t, text)
			whole, other := call.Clone().Set("a", preset.Get("a")), call.Clone().Set("a", jsontree.NewLiteral("2"))
			if want := original(whole); fits && fixed(call) != want || !fits && want || defaulted(whole) != want || defaulted(call) != want || defaulted(other) != original(other) {
				t.Fatalf("%s, want %v\nsource    %s\nfixed     %s\ndefaulted %s", text, want, source.JSON(), withoutFixed.JSON(), withDefault.JSON())
			}
		}
		if slices.Contains(strings.Split(string(withoutFixed.JSON()), `"`), "a") {
			t.Fatalf("the fixed argument shows in %s", withoutFixed.JSON())
		}
	})
}
