package catalog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"toolproxy/internal/config"
)

const smallest = `upstreams:
  weather:
    url: https://api.example.com
    tools:
      forecast: {path: "/forecast/{city}"}
`

// folder returns a new folder with the given files: a name, then its text.
func folder(t testing.TB, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func mustParse(t testing.TB, text string, files ...string) *Catalog {
	t.Helper()
	c, err := Parse(t.Context(), []byte(text), folder(t, files...))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return c
}

func mistakesOf(t *testing.T, text string, files ...string) config.Mistakes {
	t.Helper()
	_, err := Parse(t.Context(), []byte(text), folder(t, files...))
	mistakes, ok := errors.AsType[config.Mistakes](err)
	if !ok {
		t.Fatalf("error = %v, want mistakes in:\n%s", err, text)
	}
	return mistakes
}

// withTool and withUpstream put keys on line 5 and line 4 of a good config.
func withTool(keys string) string {
	return "upstreams:\n  api:\n    url: http://localhost:1\n    tools:\n      t: {" + keys + "}\n"
}

func withUpstream(key string) string {
	return "upstreams:\n  api:\n    url: http://localhost:1\n    " + key + "\n    tools: {t: {path: /}}\n"
}

func toolsOf(c *Catalog) map[string]*Tool {
	tools := map[string]*Tool{}
	all, _ := c.Tools(nil)
	for _, t := range all {
		tools[t.Name] = t
	}
	return tools
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestMain(m *testing.M) {
	os.Unsetenv(config.KeyVariable)
	os.Exit(m.Run())
}

func TestEachMistakeHasItsLineAndCause(t *testing.T) {
	mcp := func(keys string) string { return "upstreams:\n  m:\n    mcp: {command: server}\n    " + keys + "\n" }
	const twoTools = "upstreams:\n  a:\n    url: http://localhost:1\n    tools:\n      send: {path: /, method: POST, effect: write}\n      find: {path: /, "
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{withTool("path: /, input_schema: {type: array}"), 5, "type: object"},
		{withTool("path: /, input_schema: {properties: {a: {type: text}}}"), 5, "input_schema"},
		{withTool("path: '/{a}', input_schema: {required: a}"), 5, "input_schema"},
		{withTool("path: /, input_schema: {properties: {n: {type: integer}}}, default_arguments: {n: many}"), 5, "default_arguments: they do not fit"},
		{withTool("path: /, input_schema: {properties: {n: {minimum: 0}}}, fixed_arguments: {n: 1e999999999}"), 5, "fixed_arguments: they do not fit"},
		{withTool("path: /, method: PUT, cache: {ttl: 1s}"), 5, "only a read tool can have cache"},
		{withTool("path: /, effect: write, hedge_after: 1s"), 5, "only a read tool can have hedge_after"},
		{twoTools + "fallback: sent}", 6, `no tool "sent"; did you mean "send"?`},
		{twoTools + "fallback: send}", 6, "must be a read tool"},
		{twoTools + "fallback: other}\n  m: {mcp: {command: server}, prefix: m_}", 6, `no tool "other"`},
		{twoTools + "}\n  b: {url: 'http://localhost:1', tools: {find: {path: /}}}", 7, `clashes with a tool of the upstream "a" (line 6)`},
		{mcp("tools: {a: {effect: write, cache: {}}}"), 4, "only a read tool"},
		{mcp("tools: {a: {input_schema: {type: string}}}"), 4, "type: object"},
		{withTool("path: '/{a}', keep_slashes: [b]"), 5, "keep_slashes"},
	} {
		got := mistakesOf(t, c.text)
		if len(got) != 1 || got[0].Line != c.line || !strings.Contains(got[0].Text, c.want) {
			t.Errorf("in:\n%s\ngot:\n%v\nwant one mistake, on line %d, with %q", c.text, got, c.line, c.want)
		}
	}
}

func TestAMistakeInASchemaQuotesNoCredential(t *testing.T) {
	t.Setenv("V", "sk-4f9a8b7c6d")
	got := mistakesOf(t, withTool("path: /, fixed_arguments: {a: '${V}'}, input_schema: {properties: {a: {type: integer}}}")).Error()
	equal(t, got, strings.Contains(got, "sk-4f9a"), false)
}

func TestResultKeysOnAnUpstreamServeItsTools(t *testing.T) {
	tools := toolsOf(mustParse(t, `upstreams: {a: {url: "http://localhost:1", select: .data, result_headers: Link, tool_search: on,
  tools: {plain: {path: /}, own: {path: /, select: ., result_headers: [], listed: true}}}}`))
	for name, want := range map[string]string{"plain": "1 [Link] true", "own": `{"data":1} [] false`} {
		selected, _ := tools[name].Select.Apply(t.Context(), []byte(`{"data":1}`))
		equal(t, name, fmt.Sprintf("%s %v %v", selected, tools[name].ResultHeaders, tools[name].Unlisted), want)
	}
}

func TestFingerprintChangesOnlyWithWhatShapesAResult(t *testing.T) {
	fingerprint := func(keys string) string { return toolsOf(mustParse(t, withTool(keys)))["t"].Fingerprint }
	same := "path: /a, select: .a, errors: [{when: .body.x, type: ok}]"
	equal(t, "after a change of policy", fingerprint(same+", timeout: 1s, description: x"), fingerprint(same))
	seen := map[string]string{}
	for _, keys := range []string{
		"path: /a", "path: /b", "path: /a, method: HEAD", "path: /a, select: .a", "path: /a, select: .b", "path: /a, body: form",
		"path: /a, fixed_arguments: {a: 1}", "path: /a, default_arguments: {a: 1}", "path: /a, result_headers: [Link]",
		"path: /a, errors: [{when: .body.x, type: ok}]", "path: /a, errors: [{when: .body.x, type: quota}]", "path: /a, max_result_bytes: 500",
	} {
		if other, ok := seen[fingerprint(keys)]; ok {
			t.Errorf("one fingerprint for %s and %s", other, keys)
		}
		seen[fingerprint(keys)] = keys
	}
}

func BenchmarkParse(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		var text strings.Builder
		text.WriteString("upstreams:\n  api:\n    url: http://localhost:1\n    tools:\n")
		for i := range count {
			fmt.Fprintf(&text, `      tool_%[1]d:
        path: /things/%[1]d/{id}
        default_arguments: {limit: 10}
        input_schema: {type: object, required: [q], properties: {q: {type: string, maxLength: %[1]d}, limit: {type: integer}}}
        select: .items[:%[1]d]
        fallback: tool_%[2]d
`, i, (i+1)%count)
		}
		b.Run(fmt.Sprint(count, " tools"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Parse(b.Context(), []byte(text.String()), "."); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestVariablesGiveNumbersAndDurations(t *testing.T) {
	t.Setenv("N", "7")
	got := toolsOf(mustParse(t, withTool(`path: /, timeout: "${N}", deadline: "${N}m", retry: {max_attempts: "${N}"},
        default_arguments: {limit: "${N}", code: "${N}", tagged: !!int "${N}"}, input_schema: {properties: {limit: {type: integer}}}`)))["t"]
	equal(t, "durations", []time.Duration{got.Timeout, got.Deadline}, []time.Duration{7 * time.Second, 7 * time.Minute})
	equal(t, "attempts", got.Retry.MaxAttempts, 7)
	equal(t, "arguments", string(got.DefaultArguments.JSON()), `{"limit":7,"code":"7","tagged":7}`)
}

func TestAllMistakesComeAtOnceInOrder(t *testing.T) {
	var lines []int
	for _, m := range mistakesOf(t, `upstreams:
  api:
    url: ${NOT_SET_ANYWHERE}
    timout: 5s
    tools:
      a: {path: /, fallback: nobody}
      b: {path: /, method: POST}
      b: {path: /}
listen: nowhere
`) {
		lines = append(lines, m.Line)
	}
	equal(t, "lines", lines, []int{3, 4, 6, 7, 8, 9})
}

func TestWarnings(t *testing.T) {
	t.Setenv("EMPTY", "")
	for text, want := range map[string]string{
		withUpstream("headers: {a: '${EMPTY}'}"):                                 "line 4: the environment variable EMPTY is empty",
		"clients: {a: {key: short}}":                                             "easy to guess",
		smallest + "clients: {a: {key: 12345678, tools: [forcast]}}":             `"forcast" matches no tool`,
		withTool("path: /, method: DELETE") + "defaults: {effect: read}":         "t is a DELETE, and inherits effect: read",
		withTool("path: /, input_schema: {properties: {a: {pattern: '(?=a)'}}}"): "input_schema",
	} {
		c := mustParse(t, text)
		_, found := c.Tools(nil)
		warnings := append(c.Warnings, found.Warnings...).Lines()
		if len(warnings) != 1 || !strings.Contains(warnings[0], want) {
			t.Errorf("in:\n%s\ngot %q, want one warning with %q", text, warnings, want)
		}
	}
	equal(t, "a stated effect", mustParse(t, withTool("path: /, method: PUT, effect: read")).Warnings, nil)
}

// Stored cache records are found by these hashes, so a release must not change them.
func TestHashesStayTheSameAcrossReleases(t *testing.T) {
	c := mustParse(t, `
upstreams:
  api:
    url: https://api.example.com/v1?version=2
    headers: {x-key: abc}
    oauth2: {token_url: "https://id.example.com/token", client_id: a, client_secret: b, scopes: [read]}
    tools:
      plain: {path: "/{id}"}
      full:
        {path: /find, method: POST, effect: read, body: form, query_arguments: [page], select: .items, result_headers: [Link],
         default_arguments: {page: "1"}, fixed_arguments: {org: acme}, input_schema: {properties: {page: {type: integer}}},
         errors: [{when: .body.empty, type: quota}]}
      purge: {path: /, method: DELETE, body: json}
  files: {mcp: {command: server, args: [a], env: {A: b}}, prefix: fs_}
`)
	got := map[string]string{}
	for _, u := range c.Upstreams {
		got[u.Name] = u.Identity
	}
	for name, built := range toolsOf(c) {
		got[name] = built.Fingerprint
	}
	equal(t, "hashes", got, map[string]string{
		"api":   "924f5d1643d91832fa41d4f450b1d051",
		"plain": "46de47c47a2d6662b0579e08f04d117a",
		"full":  "1fb521ecca8bd05b086a5498ac3325a6",
		"purge": "df3364664b1caaefa2fe75a5cdbecfa8",
		"files": "6936329638b164d9c0e23514f45a4a6c",
	})
}
