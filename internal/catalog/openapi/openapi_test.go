package openapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/route"
	"toolproxy/internal/schema"
	_ "toolproxy/internal/testutil/seeded"
	"toolproxy/internal/tool"
)

// importText imports a document that stands alone.
func importText(data []byte, reserved route.Reserved) (*Document, error) {
	return load(data, reserved, newFiles(&url.URL{Scheme: "text", Path: "/"}, func(*url.URL) ([]byte, *url.URL, error) {
		return nil, nil, errors.New("it is external")
	}))
}

// mustImport also checks that every schema is valid, self-contained and bounded.
func mustImport(t *testing.T, text string) *Document {
	t.Helper()
	document, err := importText([]byte(text), route.Reserved{})
	if err != nil {
		t.Fatal(err)
	}
	for _, op := range document.Operations {
		compile(t, op)
	}
	return document
}

func compile(t rapid.TB, op Operation) *jsonschema.Schema {
	t.Helper()
	parsed, err := jsontree.Parse(op.InputSchema)
	if err != nil || len(op.InputSchema) > maxSchemaBytes {
		t.Fatalf("%s: %v: %d bytes: %.200s", op.Name, err, len(op.InputSchema), op.InputSchema)
	}
	validator, _, err := schema.Compile(parsed)
	if err != nil {
		t.Fatalf("%s: %v", op.Name, err)
	}
	return validator
}

// only imports a document that has the one path item, and these schemas.
func only(t *testing.T, item, schemas string) Operation {
	t.Helper()
	document := mustImport(t, "openapi: 3.0.3\npaths: {"+item+"}\ncomponents: {schemas: {"+schemas+"}}")
	if len(document.Operations) != 1 {
		t.Fatalf("%s: %+v", item, document)
	}
	return document.Operations[0]
}

func post(mediaType, schema string) string {
	return `/a: {post: {requestBody: {required: true, content: {"` + mediaType + `": {schema: ` + schema + `}}}}}`
}

// call checks the arguments and shows the request on one line.
func call(t *testing.T, op Operation, arguments string) string {
	t.Helper()
	parsed, err := jsonschema.UnmarshalJSON(strings.NewReader(arguments))
	if err != nil {
		t.Fatal(err)
	}
	if compile(t, op).Validate(parsed) != nil {
		return "invalid"
	}
	req, err := build(op, []byte(arguments))
	if err != nil {
		t.Fatal(err)
	}
	query, _ := url.QueryUnescape(req.Query)
	line := strings.TrimSuffix(req.Path+"?"+query, "?")
	if req.Header != nil {
		line += fmt.Sprint(" ", req.Header)
	}
	if mediaType, boundary, found := strings.Cut(req.ContentType, "; boundary="); found {
		return line + " " + mediaType + partsOf(req.Body, boundary)
	}
	body := strings.NewReplacer("%5B", "[", "%5D", "]").Replace(string(req.Body))
	return strings.TrimSpace(line + " " + req.ContentType + " " + body)
}

// partsOf shows each part as name=content, or as name@file=content.
func partsOf(body []byte, boundary string) (shown string) {
	for parts := multipart.NewReader(bytes.NewReader(body), boundary); ; {
		part, err := parts.NextPart()
		if err != nil {
			return shown
		}
		content, _ := io.ReadAll(part)
		shown += fmt.Sprintf(" %s=%s", strings.TrimSuffix(part.FormName()+"@"+part.FileName(), "@"), content)
	}
}

func TestCalls(t *testing.T) {
	const asJSON = "/a application/json "
	for name, c := range map[string]struct {
		item, schemas string
		calls         map[string]string
	}{
		"a name in four places": {item: `"/a/{id}": {put: {
			parameters: [{name: id, in: header}, {name: id, in: query}, {name: id, in: path}],
			requestBody: {content: {application/json: {schema: {properties: {id: {}, body_id: {}, n: {}}}}}}}}`,
			calls: map[string]string{
				`{"id":"p","query_id":"q","header_id":"h","body_id_2":"b","body_id":"c"}`: `/a/p?id=q map[Id:[h]] application/json {"id":"b","body_id":"c"}`,
				`{"id":"p"}`: "/a/p", `{"query_id":"q"}`: "invalid",
			}},
		"path-level, undeclared and stray parameters": {item: `"/a/{x}/{y}#2": {
			parameters: [{name: n, in: query, required: true}, {name: x, in: path, schema: {type: integer}}, {name: z, in: path, required: true}],
			get: {parameters: [{name: n, in: query, schema: {type: boolean}}]}}`,
			calls: map[string]string{
				`{"x":9007199254740993,"y":"b"}`: "/a/9007199254740993/b", `{"x":1,"y":"b","n":true}`: "/a/1/b?n=true",
				`{"x":"s","y":"b"}`: "invalid", `{"x":1}`: "invalid",
			}},
		"styles": {item: `"/a/{m}": {get: {parameters: [
			{name: m, in: path, style: matrix, explode: true, schema: {type: array}},
			{name: many, in: query, schema: {type: array}}, {name: csv, in: query, explode: false, schema: {type: array}},
			{name: pipe, in: query, style: pipeDelimited, schema: {type: array}}, {name: f, in: query, style: deepObject, schema: {type: object}},
			{name: j, in: query, content: {application/json: {schema: {type: object}}}}, {name: c, in: cookie}]}}`,
			calls: map[string]string{
				`{"m":[1,2],"many":[1,2],"csv":[1,2],"pipe":[1,2],"f":{"a":1},"j":{"a": 1},"c":"v"}`: `/a/;m=1;m=2?many=1&many=2&csv=1,2&pipe=1|2&f[a]=1&j={"a":1} map[Cookie:[c=v]]`,
			}},
		"names that model APIs refuse": {item: `/a: {get: {parameters: [{name: $top, in: query}, {name: "page[size]", in: query}]}}`,
			calls: map[string]string{`{"top":"1","page_size":"2"}`: "/a?$top=1&page[size]=2", `{"$top":"1"}`: "/a?$top=1"}},
		"a form": {item: `/a: {post: {requestBody: {content: {application/x-www-form-urlencoded: {
			encoding: {expand: {style: deepObject}, csv: {explode: false}, j: {contentType: application/json}}, schema: {type: object}}}}}}`,
			calls: map[string]string{
				`{"expand":["x"],"csv":[1,2],"j":[1],"to":[1,2],"meta":{"k":1}}`: "/a application/x-www-form-urlencoded expand[0]=x&csv=1,2&j=[1]&to=1&to=2&meta[k]=1",
			}},
		"JSON is preferred": {item: `/a: {delete: {requestBody: {required: true, content: {application/xml: {}, text/plain: {}, application/merge-patch+json: {}}}}}`,
			calls: map[string]string{`{"a":null}`: `/a application/merge-patch+json {"a":null}`}},
		"an array body": {item: post("application/json", `{type: array, items: {type: integer}}`),
			calls: map[string]string{`{"body":[1]}`: asJSON + "[1]", `{"body":["x"]}`: "invalid", `{}`: "invalid"}},
		"a text body": {item: post("text/markdown", `{type: string}`),
			calls: map[string]string{`{"body":"# a\nb"}`: "/a text/markdown # a\nb"}},
		"a multipart body": {item: post("multipart/form-data", `{required: [f], properties: {n: {type: integer}, f: {type: string, format: binary},
			more: {anyOf: [{type: array, items: {contentMediaType: image/png}}, {type: "null"}]}, encoded: {type: string, format: byte}}}`),
			calls: map[string]string{
				`{"n":1,"f":{"name":"a","text":"x"},"more":[{"name":"b","base64":"eQ=="}],"encoded":"eg=="}`: "/a multipart/form-data n=1 f@a=x more@b=y encoded=eg==",
				`{"f":"/etc/hostname"}`: "invalid", `{"f":{"url":"http://a.test/"}}`: "invalid", `{"n":1}`: "invalid",
			}},
		"a part that only its type calls a file": {item: `/a: {post: {requestBody: {content: {multipart/form-data: {
			encoding: {f: {contentType: "image/png, image/gif"}, j: {contentType: application/json}}, schema: {properties: {f: {}, j: {type: array}}}}}}}}`,
			calls: map[string]string{`{"f":{"text":"x"},"j":[1,2]}`: "/a multipart/form-data f@f=x j=[1,2]"}},
		"parts that are not described": {item: post("multipart/related", `{type: string}`),
			calls: map[string]string{`{"n":1,"f":{"name":"a","text":"x"}}`: "/a multipart/related n=1 f@a=x"}},
		"a form that is called a string": {item: post("application/x-www-form-urlencoded", `{type: string}`),
			calls: map[string]string{`{"n":1}`: "/a application/x-www-form-urlencoded n=1"}},
		"JSON, or multipart for a file": {item: `/a: {post: {requestBody: {content: {
			multipart/form-data: {schema: {properties: {n: {}, icon: {format: binary}, f: {type: file}}}},
			application/json: {schema: {properties: {n: {}, icon: {type: string}}}}}}}}`,
			calls: map[string]string{
				`{"n":1,"icon":"star"}`: asJSON + `{"n":1,"icon":"star"}`, `{"n":1,"icon":{"name":"a","text":"x"}}`: "/a multipart/form-data n=1 icon@a=x",
				`{"f":{"name":"a","text":"x"}}`: "/a multipart/form-data f@a=x",
			}},
		"a binary body": {item: `/a: {put: {requestBody: {required: true, content: {image/png: {}, image/gif: {}}}}}`,
			calls: map[string]string{`{"body":{"name":"a.gif","base64":"eA=="}}`: "/a image/gif x", `{"body":{"text":"x"}}`: "/a image/png x", `{"body":"x"}`: "invalid"}},
		"a file of any type": {item: post("*/*", `{type: string, format: binary}`),
			calls: map[string]string{`{"body":{"text":"x","media_type":"font/ttf"}}`: "/a font/ttf x"}},
		"text that is called binary": {item: post("text/csv", `{type: string, format: binary}`),
			calls: map[string]string{`{"body":"a,b"}`: "/a text/csv a,b", `{"body":{"base64":"eA=="}}`: "/a text/csv x"}},
		"XML": {item: post("application/xml", `{properties: {n: {}}}`),
			calls: map[string]string{`{"body":"<n>1</n>"}`: "/a application/xml <n>1</n>", `{"n":1}`: "invalid"}},
		"JSON lines": {item: post("application/x-ndjson", `{required: [n]}`),
			calls: map[string]string{`{"body":[{"n":1},{"n":2}]}`: "/a application/x-ndjson {\"n\":1}\n{\"n\":2}", `{"body":"{}"}`: "/a application/x-ndjson {}", `{"body":[{}]}`: "invalid"}},
		"JSON under a vendor's name": {item: post("application/vnd.acme.v2", `{properties: {n: {}}}`),
			calls: map[string]string{`{"n":1}`: `/a application/vnd.acme.v2 {"n":1}`}},
		"slashes": {item: `"/{a}/{+b}/{c=topics/*}/{d}": {get: {parameters: [{name: a, in: path, allowReserved: true}, {name: +b, in: path, schema: {minLength: 2}}]}}`,
			calls: map[string]string{`{"a":"1/2","b":"3/4","c":"topics/t","d":"5/6"}`: "/1/2/3/4/topics/t/5%2F6", `{"a":"1","b":"3","c":"t","d":"5"}`: "invalid"}},
		"YAML's numbers and escapes": {item: post("application/json", `{properties: {zip: {type: string, enum: [02134]}, e: {pattern: '^\u00e9$'}}}`),
			calls: map[string]string{`{"zip":"02134","e":"é"}`: asJSON + `{"zip":"02134","e":"é"}`, `{"zip":"1116"}`: "invalid", `{"e":"e"}`: "invalid"}},
		"a choice of objects": {item: post("application/json", `{oneOf: [
			{required: [kind, lives], properties: {kind: {enum: [cat]}, lives: {type: integer}}},
			{required: [kind], properties: {kind: {enum: [dog]}, bark: {type: boolean}}}]}`),
			calls: map[string]string{
				`{"kind":"dog"}`: asJSON + `{"kind":"dog"}`, `{"kind":"cat","lives":9}`: asJSON + `{"kind":"cat","lives":9}`,
				`{"kind":"cow"}`: "invalid", `{"lives":9}`: "invalid",
			}},
		"a choice of an object or an array": {item: post("application/json", `{oneOf: [{type: object}, {type: array}]}`),
			calls: map[string]string{`{"body":[]}`: asJSON + "[]", `{"body":{}}`: asJSON + "{}", `{"body":1}`: "invalid"}},
		"an optional body is whole or absent": {item: `/a: {post: {requestBody: {content: {application/json: {schema: {required: [a, b], properties: {a: {}, b: {}, c: {}}}}}}}}`,
			calls: map[string]string{`{}`: "/a", `{"a":1,"b":2}`: asJSON + `{"a":1,"b":2}`, `{"a":1}`: "invalid", `{"b":1}`: "invalid", `{"c":1}`: "invalid"}},
		"allOf with readOnly": {item: post("application/json", `{allOf: [{$ref: "#/components/schemas/Base"}, {required: [id, n], properties: {n: {maximum: 5}, m: {}}}]}`),
			schemas: `Id: {type: string, readOnly: true}, Base: {additionalProperties: false, properties: {id: {$ref: "#/components/schemas/Id"}, n: {maximum: 9, type: integer}}}`,
			calls:   map[string]string{`{"n":5,"m":1}`: asJSON + `{"n":5,"m":1}`, `{"n":6}`: "invalid", `{"n":1,"id":"x"}`: "invalid", `{}`: "invalid"}},
		"a cycle": {item: post("application/json", `{$ref: "#/components/schemas/Tree"}`),
			schemas: `Tree: {properties: {n: {type: integer}, next: {nullable: true, allOf: [{$ref: "#/components/schemas/Tree"}]}}}`,
			calls: map[string]string{
				`{"next":{"next":{"next":null}}}`: asJSON + `{"next":{"next":{"next":null}}}`, `{"next":{"next":{"next":{"n":"x"}}}}`: "invalid",
			}},
		"a parent that lists its children": {item: post("application/json", `{properties: {pet: {$ref: "#/components/schemas/Pet"}}}`),
			schemas: `Pet: {required: [kind], oneOf: [{$ref: "#/components/schemas/Cat"}]}, Cat: {allOf: [{$ref: "#/components/schemas/Pet"}, {required: [lives]}]}`,
			calls:   map[string]string{`{"pet":{"kind":1,"lives":9}}`: asJSON + `{"pet":{"kind":1,"lives":9}}`, `{"pet":{"kind":1}}`: "invalid"}},
	} {
		t.Run(name, func(t *testing.T) {
			op := only(t, strings.ReplaceAll(c.item, "\t", " "), c.schemas)
			for arguments, want := range c.calls {
				if got := call(t, op, arguments); got != want {
					t.Errorf("%s\n got %s\nwant %s\nschema %s", arguments, got, want, op.InputSchema)
				}
			}
		})
	}
}

func TestSchemasBecomeDraft2020(t *testing.T) {
	for source, want := range map[string]string{
		`{type: string, enum: [a], nullable: true}`:                                                             `{"type":["string","null"],"enum":["a",null]}`,
		`{oneOf: [{type: string}], nullable: true}`:                                                             `{"anyOf":[{"type":"string"},{"type":"null"}]}`,
		`{type: [string, null], const: a}`:                                                                      `{"type":["string","null"],"const":"a"}`,
		`{minimum: 1, exclusiveMinimum: true, maximum: 9, exclusiveMaximum: false}`:                             `{"exclusiveMinimum":1,"maximum":9}`,
		`{exclusiveMinimum: 0.5, exclusiveMaximum: true}`:                                                       `{"exclusiveMinimum":0.5}`,
		`{maximum: 18446744073709551617, minimum: 0x10, default: .5}`:                                           `{"maximum":18446744073709551617,"minimum":16,"default":0.5}`,
		`{type: string, enum: [no, 1.10, 2024-01-02, true], example: 2024-01-02}`:                               `{"type":"string","enum":["no","1.10","2024-01-02","true"],"examples":["2024-01-02"]}`,
		`{type: file, required: true, minLength: -1, multipleOf: 0, enum: [], maximum: .inf, x-a: 1, $id: "b"}`: `{"type":"string","format":"binary"}`,
		`{pattern: "^(?!a)", not: {pattern: "(?=b)"}}`:                                                          `{}`,
		`{patternProperties: {"(?=b)": {}}, additionalProperties: false}`:                                       `{}`,
		`{pattern: "^a", not: {const: ab}}`:                                                                     `{"pattern":"^a","not":{"const":"ab"}}`,
		`{properties: {nullable: {}, $ref: {}}, default: {$ref: x}}`:                                            `{"properties":{"nullable":{},"$ref":{}},"default":{"$ref":"x"}}`,
		`{$ref: "#/components/schemas/a~1b%20c", description: near}`:                                            `{"description":"near","type":"integer"}`,
		`{<<: {type: string, title: far}, title: near}`:                                                         `{"title":"near","type":"string"}`,
	} {
		op := only(t, `/a: {get: {parameters: [{name: p, in: query, schema: `+source+`}]}}`, `"a/b c": {type: integer, description: far}`)
		if want = `{"type":"object","properties":{"p":` + want + `}}`; string(op.InputSchema) != want {
			t.Errorf("%s\n got %s\nwant %s", source, op.InputSchema, want)
		}
	}
}

func TestNamesEffectsAndDescriptions(t *testing.T) {
	document := mustImport(t, `
openapi: 3.1.0
paths:
  x-note: {get: {}}
  /pets:
    get: {}
    post: {operationId: get_pets, summary: Add, description: One pet., deprecated: true}
  /pets/{pet-id}:
    put: {operationId: pets/save, description: `+strings.Repeat("é", 600)+`}
    patch: {operationId: pets/save}
`)
	var got []string
	for _, op := range document.Operations {
		got = append(got, fmt.Sprintf("%s %s %q", op.Name, op.Effect, op.Description))
	}
	want := []string{
		`get_pets_2 read "GET /pets"`, `get_pets write "Deprecated. Add\n\nOne pet."`,
		`pets/save idempotent "` + strings.Repeat("é", 510) + `..."`, `patch_pets_by_pet_id write "PATCH /pets/{pet-id}"`,
	}
	if !reflect.DeepEqual(got, want) || len(document.Warnings) != 1 || !strings.Contains(document.Warnings[0], "used twice") {
		t.Errorf("got %q, %q", got, document.Warnings)
	}
}

func TestConfiguredParametersAreNotOffered(t *testing.T) {
	document, err := importText([]byte(`{openapi: 3.0.0, paths: {/a: {get: {parameters: [{name: KEY, in: query, required: true},
  {name: x-token, in: header, required: true}, {name: Authorization, in: header}, {name: Host, in: header}, {name: q, in: query}]}}}}`),
		route.Reserved{Header: http.Header{"X-Token": {"t"}}, Query: url.Values{"key": {"k"}}})
	if err != nil {
		t.Fatal(err)
	}
	if got := string(document.Operations[0].InputSchema); got != `{"type":"object","properties":{"q":{"type":"string"}}}` {
		t.Error(got)
	}
}

func TestABadOperationIsSkippedAlone(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a $ref was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	os.WriteFile(file, []byte(`{"type":"object"}`), 0o600)
	for item, reason := range map[string]string{
		post("application/json", `{$ref: "`+server.URL+`/s.json"}`):                       "is external",
		post("application/json", `{$ref: "file://`+filepath.ToSlash(file)+`"}`):           "is external",
		post("application/json", `{properties: {a: {items: {$ref: "#/components/no"}}}}`): "points at nothing",
		`/a: {$ref: other.yaml}`:                                            "is external",
		`/a: {get: {$ref: other.yaml}}`:                                     "other.yaml",
		`/a: {get: {parameters: [{$ref: "#/paths/~1a/get/parameters/0"}]}}`: "only to itself",
		`/a: {get: {parameters: [{in: query}]}}`:                            "no name",
		`/a: {get: {parameters: {name: a}}}`:                                "not a list",
		`/a: {get: {parameters: [{name: a, in: body}]}}`:                    `is in "body"`,
		`/a: {get: {parameters: [{name: "a b", in: header}]}}`:              "name of a header",
		`/a: {get: {parameters: [{name: a, in: query, style: odd}]}}`:       `no style "odd"`,
		`/a: {get: 3}`:         "not an object",
		`/a: {trace: {}}`:      "credentials",
		`/../admin: {get: {}}`: `".."`,
		`"/{a": {get: {}}`:     "brace",
	} {
		document := mustImport(t, `{openapi: 3.0.0, paths: {`+item+`, /good: {get: {responses: {200: {$ref: missing.yaml}}}}}}`)
		if len(document.Operations) != 1 || len(document.Skipped) != 1 || !strings.Contains(document.Skipped[0].Reason, reason) {
			t.Errorf("%s: %d imported; skipped %+v, want %q", item, len(document.Operations), document.Skipped, reason)
		}
	}
}

func TestWhatIsNotOpenAPIIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"": "empty", "# a comment\n": "empty", "\n<!DOCTYPE html><p>Sign in": "HTML",
		`{"swaggerVersion":"1.2"}`: `"1.2"`, "openapi: 4.0.0": `"4.0.0"`,
		`{"message":"Not Found"}`: "not an OpenAPI document", "404 page not found": "not an OpenAPI document", "[1]": "not an OpenAPI document",
		"\x1f\x8b\x08\x00": "neither JSON nor YAML", "{\"openapi\":\"3.0.0\",\n\"paths\":{": "line 2",
		"openapi: 3.0.0\npaths: &a {/b: *a}": "own anchor",
	} {
		if _, err := importText([]byte(text), route.Reserved{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	for _, clean := range []string{
		"openapi: 3.0\npaths:\n  /é:\n    get:\n      description: |\n        a\n        b\n",
		"{\"openapi\": \"3.0.0\",\n\t\"paths\": {\"\\/é\": {\"get\": {\"description\": \"a\\nb\"}}}}\n",
	} {
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "\n\n" + clean, utf16} {
			if op := mustImport(t, text).Operations[0]; op.Description != "a\nb" || op.Route.Path != "/é" {
				t.Errorf("%q: %+v", text, op)
			}
		}
	}
}

func TestSchemasThatMultiplyStayBounded(t *testing.T) {
	refs, aliases := `S20: {type: integer}`, `A0: &a0 {type: integer}`
	for i := range 20 {
		refs += fmt.Sprintf(`, S%d: {properties: {a: {$ref: "#/components/schemas/S%d"}, b: {$ref: "#/components/schemas/S%[2]d"}}}`, i, i+1)
		aliases += fmt.Sprintf(`, A%d: &a%[1]d {type: object, default: [*a%d, *a%[2]d], properties: {a: *a%[2]d, b: *a%[2]d}}`, i+1, i)
	}
	op := only(t, post("application/json", `{$ref: "#/components/schemas/S0"}`), refs)
	if deep := strings.Repeat(`{"a":`, 20) + `"x"` + strings.Repeat("}", 20); call(t, op, deep) != "invalid" || op.Warnings != nil {
		t.Errorf("sharing definitions should lose no rule: %q", op.Warnings)
	}
	op = only(t, post("application/json", `{$ref: "#/components/schemas/A20"}`), aliases)
	if call(t, op, `{"a":1}`) != "invalid" || call(t, op, `{"a":{"b":{}}}`) == "invalid" || len(op.Warnings) != 1 {
		t.Errorf("a cut schema should keep its top, and say so: %q", op.Warnings)
	}
}

func TestAVeryWideOperationKeepsItsArguments(t *testing.T) {
	var fields []string
	for i := range 500 {
		fields = append(fields, fmt.Sprintf("f%d: {type: integer, description: %s}", i, strings.Repeat("x", 500)))
	}
	op := only(t, post("application/json", "{properties: {"+strings.Join(fields, ", ")+"}}"), "")
	if call(t, op, `{"f499":"x"}`) != "invalid" || len(op.Warnings) != 1 {
		t.Errorf("warnings %q", op.Warnings)
	}
}

// anySchema draws a schema in which every keyword may have the wrong kind of value.
func anySchema(t *rapid.T, depth int) string {
	keywords := strings.Fields(`type enum const required nullable readOnly minimum exclusiveMinimum pattern default $ref $ref
		properties properties patternProperties additionalProperties items prefixItems propertyNames not allOf allOf anyOf oneOf`)
	values := []string{`object`, `array`, `null`, `[string, null]`, `[a, a, 1]`, `[]`, `{}`, `true`, `false`, `-1`, `"(?=a)"`}
	var members []string
	for _, keyword := range rapid.SliceOfNDistinct(rapid.SampledFrom(keywords), 0, 4, rapid.ID).Draw(t, "keywords") {
		value := rapid.SampledFrom(values).Draw(t, "value")
		if keyword == "$ref" {
			value = rapid.SampledFrom([]string{`"#/a"`, `"#/b"`}).Draw(t, "ref")
		} else if depth > 0 && slices.Index(keywords, keyword) >= slices.Index(keywords, "properties") {
			shape := rapid.SampledFrom([]string{"%s", "[%s, %s]", "{a: %s, b: %s}"}).Draw(t, "shape")
			for value = shape; strings.Contains(value, "%s"); {
				value = strings.Replace(value, "%s", anySchema(t, depth-1), 1)
			}
		}
		members = append(members, keyword+": "+value)
	}
	return "{" + strings.Join(members, ", ") + "}"
}

func TestAnySchemaBecomesAValidOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := `{openapi: 3.1.0, paths: {` + post("application/json", `{$ref: "#/a"}`) + `}, a: ` + anySchema(t, 3) + `, b: ` + anySchema(t, 2) + `}`
		document, err := importText([]byte(text), route.Reserved{})
		if err != nil || len(document.Operations) != 1 {
			t.Fatalf("%s: %v, %+v", text, err, document)
		}
		compile(t, document.Operations[0])
	})
}

func TestAStringUnderAWildcardIsSentAsText(t *testing.T) {
	for content, want := range map[string]string{
		`"*/*": {schema: {type: string}}, text/markdown: {schema: {type: string}}`:    "/a text/markdown # Hi",
		`"*/*": {schema: {type: string}}`:                                             "/a text/plain # Hi",
		`"*/*": {schema: {type: string}}, application/json: {schema: {type: string}}`: `/a application/json "# Hi"`,
	} {
		if got := call(t, only(t, `/a: {put: {requestBody: {content: {`+content+`}}}}`, ""), `{"body":"# Hi"}`); got != want {
			t.Errorf("%s: got %s", content, got)
		}
	}
}

func TestABodyOfAnyFieldsSaysSo(t *testing.T) {
	op := only(t, `/a: {post: {requestBody: {required: true, description: A JsonLogic query., content: {application/json: {schema: {type: object}}}}}}`, "")
	if s := string(op.InputSchema); !strings.Contains(s, `"additionalProperties":true`) || !strings.Contains(s, "A JsonLogic query. The body is a JSON object with any fields") {
		t.Errorf("got %s", s)
	}
	if got := call(t, op, `{"==":[1,1]}`); got != `/a application/json {"==":[1,1]}` {
		t.Errorf("got %s", got)
	}
}

func TestHeaderDefaults(t *testing.T) {
	op := only(t, `/a: {get: {parameters: [
		{name: Api-Version, in: header, schema: {type: string, default: 2022-06-28}},
		{name: Format, in: header, required: true, schema: {enum: [full]}},
		{name: Dry-Run, in: header, schema: {enum: ["yes"]}},
		{name: Size, in: header, schema: {type: integer, minimum: 1, default: 0}},
		{name: Idempotency-Key, in: header, schema: {type: string, default: abc}},
		{name: page, in: query, schema: {default: 1}}]}}`, "")
	if got := string(op.Defaults.JSON()); got != `{"Api-Version":"2022-06-28","Format":"full"}` {
		t.Errorf("got %s", got)
	}
}

func build(op Operation, arguments []byte) (route.Request, error) {
	tree, err := jsontree.Parse(arguments)
	if err != nil {
		return route.Request{}, err
	}
	return op.Route.Build(tree, arguments, route.Reserved{})
}

// Published documents have each of these. Read strictly, they allow no value at all.
func TestAContradictionRefusesNoCall(t *testing.T) {
	const schemas = `Contact: {type: object, properties: {id: {type: integer}}}`
	for _, tt := range []struct{ schema, good, bad string }{
		{`{type: array, items: {type: string}, enum: [a, b]}`, `["a"]`, `["c"]`},
		{`{type: boolean, enum: ["false", "true"]}`, `true`, `1`},
		{`{type: string, pattern: "/^[a-z]+$/i"}`, `"abc"`, `1`},
		{`{type: string, $ref: "#/components/schemas/Contact"}`, `{"id":1}`, `{"id":"a"}`},
		{`{allOf: [{$ref: "#/components/schemas/Contact"}, {required: [id], properties: {id: {type: string}}}]}`, `{"id":"a"}`, `{}`},
		{`{additionalProperties: false, required: [id]}`, `{"id":1}`, `{}`},
		{`{additionalProperties: false, anyOf: [{$ref: "#/components/schemas/Contact"}]}`, `{"id":1}`, `1`},

		// These are no contradictions.
		{`{allOf: [{type: number}, {type: integer}]}`, `1`, `1.5`},
		{`{type: string, pattern: "^/[a-z]+/"}`, `"/a/b"`, `"a"`},
		{`{additionalProperties: false, properties: {a: {}}, anyOf: [{required: [a]}]}`, `{"a":1}`, `{"a":1,"b":1}`},
	} {
		op := only(t, post("application/json", `{properties: {x: `+tt.schema+`}}`), schemas)
		if call(t, op, `{"x":`+tt.good+`}`) == "invalid" || call(t, op, `{"x":`+tt.bad+`}`) != "invalid" {
			t.Errorf("%s must take %s and refuse %s, but became %s", tt.schema, tt.good, tt.bad, op.InputSchema)
		}
	}
	op := only(t, post("application/json", `{additionalProperties: false, oneOf: [{$ref: "#/components/schemas/Contact"}]}`), schemas)
	if call(t, op, `{"id":1}`) == "invalid" || call(t, op, `{"other":1}`) != "invalid" {
		t.Errorf("a body's forms give its arguments, so it can stay closed: %s", op.InputSchema)
	}
}

func TestQUERYIsARead(t *testing.T) {
	if op := only(t, `/a: {query: {}}`, ""); op.Effect != tool.Read {
		t.Errorf("its effect is %s", op.Effect)
	}
}
