package openapi

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"pgregory.net/rapid"

	"toolproxy/internal/route"
	"toolproxy/internal/testutil/need"
)

func installed(t testing.TB, pattern string) []string {
	files, _ := filepath.Glob(filepath.Join("../../../e2e/openapi/node_modules", pattern))
	if len(files) == 0 {
		need.Missing(t, "run npm ci in e2e/openapi")
	}
	return files
}

func read(t testing.TB, file string) []byte {
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

const github = "@octokit/openapi/generated/api.github.com.json"

func TestGitHub(t *testing.T) {
	c := judge(t, read(t, installed(t, github)[0]))
	if c.imported < 1000 || c.imported*100 < (c.imported+c.skipped)*98 || c.calls*100 < c.imported*95 || c.examples < 100 {
		t.Errorf("%+v", c)
	}
}

// TestOtherDocuments judges the files that the glob $OPENAPI_DOCUMENTS names.
func TestOtherDocuments(t *testing.T) {
	files, _ := filepath.Glob(os.Getenv("OPENAPI_DOCUMENTS"))
	if len(files) == 0 {
		t.Skip("OPENAPI_DOCUMENTS names no file")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) { judge(t, read(t, file)) })
	}
}

// ReadMe's examples cover most corners of the format.
func TestReadMeExamples(t *testing.T) {
	for _, format := range []string{"json", "yaml"} {
		imported, skipped := 0, 0
		files := installed(t, "@readme/oas-examples/[23].*/"+format+"/*."+format)
		for _, file := range files {
			document := mustImport(t, string(read(t, file)))
			imported, skipped = imported+len(document.Operations), skipped+len(document.Skipped)
			for _, s := range document.Skipped {
				t.Errorf("%s: %+v", file, s)
			}
		}
		if t.Logf("%d documents in %s: %d imported, %d skipped", len(files), format, imported, skipped); imported < 500 {
			t.Error("too few")
		}
	}
}

func BenchmarkImportGitHub(b *testing.B) {
	data := read(b, installed(b, github)[0])
	b.ReportAllocs()
	for b.Loop() {
		if _, err := importText(data, route.Reserved{}); err != nil {
			b.Fatal(err)
		}
	}
}

type counts struct{ imported, skipped, calls, examples int }

// judge imports a document, and has kin-openapi, which shares no code with the
// import, check a call of each tool against the original.
func judge(t *testing.T, data []byte) counts {
	original, err := openapi3.NewLoader().LoadFromData(data)
	if err != nil {
		t.Fatal(err)
	}
	document, err := importText(data, route.Reserved{})
	if err != nil {
		t.Fatal(err)
	}
	c := counts{imported: len(document.Operations), skipped: len(document.Skipped)}
	for _, s := range document.Skipped {
		t.Logf("skipped %s: %s", s.Operation, s.Reason)
	}
	for _, op := range document.Operations {
		schema := compile(t, op)
		var described map[string]any
		json.Unmarshal(op.InputSchema, &described)
		arguments := sample(described).(map[string]any)
		if schema.Validate(arguments) != nil {
			continue // sample cannot meet every rule
		}
		c.examples += judgeExamples(t, original, op, schema, arguments)
		if media := bodyOf(original, op); media != nil && media.Schema != nil && media.Schema.Value.OneOf != nil {
			continue // sample gives every argument, which mixes the choices
		}
		c.calls++
		if err := validate(original, op, arguments); err != nil {
			t.Errorf("%s: %.300q", op.Name, err)
		}
	}
	t.Logf("%+v", c)
	return c
}

func bodyOf(original *openapi3.T, op Operation) *openapi3.MediaType {
	if op.Route.Body == route.NoBody {
		return nil
	}
	return original.Paths.Value(op.Route.Path).GetOperation(op.Route.Method).RequestBody.Value.Content.Get(op.Route.ContentType)
}

// judgeExamples checks the other way: a body that the document gives as an
// example, and that fits the document, must be accepted and arrive unchanged.
func judgeExamples(t *testing.T, original *openapi3.T, op Operation, schema *jsonschema.Schema, sampled map[string]any) (judged int) {
	if op.Route.Body != route.JSONBody {
		return 0
	}
	media := bodyOf(original, op)
	for name, example := range media.Examples {
		body := example.Value.Value
		if body == nil || media.Schema.Value.VisitJSON(body, openapi3.VisitAsRequest()) != nil {
			continue
		}
		judged++
		arguments := asArguments(op, body, sampled)
		raw, _ := json.Marshal(arguments)
		req, err := build(op, raw)
		var sent any = map[string]any{} // an optional body with no fields is not sent
		json.Unmarshal(req.Body, &sent)
		if invalid := schema.Validate(arguments); invalid != nil || err != nil || !reflect.DeepEqual(sent, body) {
			t.Errorf("%s, example %s: sent %s; %v; %v", op.Name, name, req.Body, invalid, err)
		}
	}
	return judged
}

func asArguments(op Operation, body any, sampled map[string]any) map[string]any {
	arguments, renamed := map[string]any{}, map[string]string{}
	fields, _ := body.(map[string]any)
	for _, p := range op.Route.Parameters {
		switch p.In {
		case route.AsBody:
			arguments[p.Argument], fields = body, nil
		case route.InBody:
			renamed[p.Name] = p.Argument
		default:
			arguments[p.Argument] = sampled[p.Argument]
		}
	}
	for name, value := range fields {
		if renamed[name] != "" {
			name = renamed[name]
		}
		arguments[name] = value
	}
	return arguments
}

func validate(original *openapi3.T, op Operation, arguments map[string]any) error {
	raw, _ := json.Marshal(arguments)
	built, err := build(op, raw)
	if err != nil {
		return err
	}
	req, err := http.NewRequest(op.Route.Method, "http://upstream.test"+built.Path+"?"+built.Query, bytes.NewReader(built.Body))
	if err != nil {
		return err
	}
	for name, values := range built.Header {
		req.Header.Set(name, values[0])
	}
	req.Header.Set("Content-Type", built.ContentType)
	item := original.Paths.Value(op.Route.Path)
	return openapi3filter.ValidateRequest(context.Background(), &openapi3filter.RequestValidationInput{
		Request:    req,
		PathParams: pathValues(op.Route.Path, req.URL.EscapedPath()),
		Route:      &routers.Route{Spec: original, PathItem: item, Operation: item.GetOperation(op.Route.Method)},
		Options:    &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true},
	})
}

// pathValues is empty, and so fails validation, if the path misses its template.
func pathValues(template, path string) map[string]string {
	placeholder := regexp.MustCompile(`\\\{(.*?)\\\}`)
	quoted := regexp.QuoteMeta(template)
	match := regexp.MustCompile("^" + placeholder.ReplaceAllString(quoted, "([^/]+)") + "$").FindStringSubmatch(path)
	values := map[string]string{}
	for i, name := range placeholder.FindAllStringSubmatch(quoted, -1) {
		if match != nil {
			values[name[1]], _ = url.PathUnescape(match[i+1])
		}
	}
	return values
}

// sample makes a value for a tool's schema, from that schema alone, as a model would.
func sample(s map[string]any) any {
	if values, ok := s["enum"].([]any); ok {
		return values[0]
	}
	kind := s["type"]
	if kinds, ok := kind.([]any); ok {
		kind = kinds[0]
	}
	if choices, ok := s["anyOf"].([]any); ok && s["properties"] == nil {
		// In a query, kin-openapi reads a choice of a string or an array as the array.
		i := slices.IndexFunc(choices, func(c any) bool { return c.(map[string]any)["type"] != "string" })
		return sample(choices[max(i, 0)].(map[string]any))
	}
	switch properties, _ := s["properties"].(map[string]any); {
	case properties["base64"] != nil && properties["media_type"] != nil:
		return map[string]any{"name": "a.bin", "base64": "AAE="}
	case kind == "object" || properties != nil:
		value := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			value[name] = sample(properties[name].(map[string]any))
		}
		return value
	case kind == "array":
		items, _ := s["items"].(map[string]any)
		return []any{sample(items)}
	case kind == "boolean":
		return true
	case kind == "integer" || kind == "number":
		minimum, _ := s["minimum"].(float64)
		return max(minimum, 1)
	}
	return sampleText(s)
}

func sampleText(s map[string]any) any {
	if pattern, ok := s["pattern"].(string); ok {
		return rapid.StringMatching(pattern).Example(1)
	}
	switch s["format"] {
	case "date-time":
		return "2024-05-06T07:08:09Z"
	case "date":
		return "2024-05-06"
	}
	if length, ok := s["minLength"].(float64); ok {
		return strings.Repeat("a", max(int(length), 1))
	}
	return "a/b c&é"
}
