package catalog

import (
	"strings"
	"testing"

	"toolproxy/internal/arguments"
	"toolproxy/internal/jsontree"
	"toolproxy/internal/route"
)

func TestWhatAModelSeesAndWhatIsChecked(t *testing.T) {
	t.Setenv("TENANT", "tenant-secret")
	for _, c := range []struct{ name, keys, schema, good, bad string }{
		{"no schema", "path: /", `{"type":"object","properties":{}}`, `{"any":1}`, ""},
		{"no schema, and a number in the path", "path: '/{id}', default_arguments: {n: 1}",
			`{"type":"object","properties":{"id":{"type":"string"},"n":{"default":1}},"required":["id"]}`, `{"id":9007199254740993}`, ""},
		{"as written", "path: /, default_arguments: {other: 1}, input_schema: {required: [z], type: object, properties: {z: {const: 9007199254740993}, a: {}}}",
			`{"required":["z"],"type":"object","properties":{"z":{"const":9007199254740993},"a":{}}}`, `{"z":9007199254740993}`, `{"z":9007199254740992}`},
		{"a path argument that the schema forgot", "path: '/{id}', input_schema: {additionalProperties: false}",
			`{"type":"object","additionalProperties":false,"properties":{"id":{"type":["string","number"]}},"required":["id"]}`, `{"id":5}`, `{}`},
		{"presets", "path: '/{org}/{page}', fixed_arguments: {org: acme}, default_arguments: {page: 1, extra: x}, " +
			"input_schema: {additionalProperties: false, required: [org, q, page], properties: {org: {type: string}, q: {}, page: {type: integer}}}",
			`{"type":"object","additionalProperties":false,"required":["q"],"properties":{"q":{},"page":{"type":"integer","default":1},"extra":{"default":"x"}}}`,
			`{"q":1,"org":"mine"}`, `{"q":1,"page":"x"}`},
		{"a default from outside is not shown", "path: /, default_arguments: {tenant: '${TENANT}'}, input_schema: {required: [tenant], properties: {tenant: {type: string}}}",
			`{"type":"object","properties":{"tenant":{"type":"string"}}}`, `{}`, `{"tenant":[1,2]}`},
		{"allOf", "path: /, fixed_arguments: {a: 1}, input_schema: {allOf: [{required: [a, b], properties: {a: {}, b: {}}}]}",
			`{"type":"object","allOf":[{"required":["b"],"properties":{"b":{}}}]}`, `{"b":1}`, `{}`},
		{"oneOf", "path: /, fixed_arguments: {tenant: a}, input_schema: {oneOf: [{required: [tenant, id]}, {required: [tenant, name]}]}",
			`{"type":"object","oneOf":[{"required":["id"]},{"required":["name"]}]}`, `{"id":1}`, `{}`},
		{"a file", "path: /, method: PUT, body: binary", `{"type":"object","properties":{"body":` + string(route.FileSchema) + `},"required":["body"]}`, `{}`, ""},
		{"a whole body and a header", "path: /, method: PUT, body_argument: rows, header_arguments: If-Match",
			`{"type":"object","properties":{"rows":{"description":"The request body."},"If-Match":{"type":"string"}},"required":["rows"]}`, `{"rows":[]}`, ""},
		{"dependentRequired", "path: /, fixed_arguments: {a: 1}, input_schema: {dependentRequired: {a: [b], c: [a, d]}}",
			`{"type":"object","dependentRequired":{"c":["d"]}}`, `{"c":1,"d":1}`, `{"c":1}`},
		{"a reference at the root", "path: /, fixed_arguments: {a: 1}, input_schema: {$ref: '#/$defs/in', $defs: {in: {required: [a, b]}}}",
			`{"type":"object","required":["b"]}`, `{"b":1}`, `{}`},
	} {
		got := toolsOf(mustParse(t, withTool(c.keys)))["t"]
		equal(t, c.name, string(got.InputSchema), c.schema)
		check := func(text string) error {
			parsed, _, err := arguments.Parse([]byte(text), got.Schema, 64)
			if err != nil {
				t.Fatal(err)
			}
			return got.Schema.Validate(parsed.Without(got.FixedArguments).WithDefaults(got.DefaultArguments))
		}
		if err := check(c.good); err != nil {
			t.Errorf("%s: %s is refused: %v", c.name, c.good, err)
		}
		if c.bad != "" && check(c.bad) == nil {
			t.Errorf("%s: %s is accepted", c.name, c.bad)
		}
	}
}

func TestNoSpellingReplacesAFixedArgument(t *testing.T) {
	c := mustParse(t, withTool("path: /, fixed_arguments: {tenant: acme}"))
	given, _ := jsontree.Parse([]byte(`{"tenant[]":"other","TENANT":"other","tenant":"acme"}`))
	request, err := toolsOf(c)["t"].Route.Build(given, nil, c.Upstreams[0].Reserved())
	if err == nil && strings.Contains(request.Query, "other") {
		t.Errorf("query = %s", request.Query)
	}
}
