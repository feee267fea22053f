package catalog

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"toolproxy/internal/config"
	"toolproxy/internal/tool"
)

const document = `openapi: 3.0.3
info: {title: Issues, version: "1"}
paths:
  /repos/{owner}/issues:
    parameters: [{name: owner, in: path, required: true, schema: {type: string}}]
    get:
      operationId: issues/list
      summary: List issues.
      parameters: [{name: per_page, in: query, schema: {type: integer}}, {name: key, in: query, schema: {type: string}}]
    post: {operationId: issues/create}
    delete: {operationId: issues/purge}
  /users:
    get: {operationId: users.list}
    put: {operationId: users/list}
  /broken:
    get: {operationId: issues/broken, parameters: [{$ref: "#/nowhere"}]}
`

func importing(keys string) string {
	return "upstreams:\n  gh:\n    url: http://localhost:1\n    openapi: api.yaml\n    " + keys + "\n"
}

func TestOpenAPIImport(t *testing.T) {
	c := mustParse(t, importing(`include: ["issues_*"]
    exclude: [issues/purge, isues_close]
    prefix: gh_
    query: {key: abc}
    cache: {ttl: 1m}
    tools:
      gh_issues_list: {fixed_arguments: {owner: acme}, default_arguments: {per_page: "20"}, timeout: 3s}`), "api.yaml", document)
	tools := toolsOf(c)
	equal(t, "names", slices.Sorted(maps.Keys(tools)), []string{"gh_issues_create", "gh_issues_list"})
	list, create := tools["gh_issues_list"], tools["gh_issues_create"]
	equal(t, "effects", []tool.Effect{list.Effect, create.Effect}, []tool.Effect{tool.Read, tool.Write})
	equal(t, "cache", []time.Duration{list.Cache.TTL, create.Cache.TTL}, []time.Duration{time.Minute, 0})
	equal(t, "timeouts", []time.Duration{list.Timeout, create.Timeout}, []time.Duration{3 * time.Second, time.Minute})
	equal(t, "defaults", string(list.DefaultArguments.JSON()), `{"per_page":20}`)
	contains(t, list.Description, "List issues.")
	if schema := string(list.InputSchema); strings.Contains(schema, "owner") || strings.Contains(schema, `"key"`) {
		t.Errorf("the model sees what the config supplies: %s", schema)
	}
	contains(t, c.Warnings.Error(), "skipped issues/broken", `"isues_close" in include or exclude matches no tool`)
	equal(t, "files", len(c.Files), 1)

	c = mustParse(t, importing("include: [users.list]"), "api.yaml", document)
	equal(t, "warnings about operations that are left out anyway", c.Warnings, nil)
}

func TestNamesThatClashOnceFittedAreNumbered(t *testing.T) {
	c := mustParse(t, importing("include: ['users*']"), "api.yaml", document)
	tools := toolsOf(c)
	equal(t, "sources", []string{tools["users_list"].RemoteName, tools["users_list_2"].RemoteName}, []string{"users.list", "users/list"})
	contains(t, c.Warnings.Error(), `the second is "users_list_2"`)
}

func TestNoToolsIsNeverSilent(t *testing.T) {
	path := filepath.Join(folder(t, "api.yaml", document, "proxy.yaml", importing("include: [issues/broken]")), "proxy.yaml")
	c, err := Loader{}.Load(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	contains(t, c.Warnings[0].Text, "gives no tools")
	_, err = Loader{Strict: true}.Load(t.Context(), path)
	contains(t, fmt.Sprint(err), "gives no tools", "skipped issues/broken")
}

func TestOpenAPIMistakes(t *testing.T) {
	const issues = "include: ['issues*']\n    "
	for keys, want := range map[string]string{
		issues + "tools: {issues_lsit: {}}":                                            `line 6: upstreams.gh.tools.issues_lsit: the upstream imports no tool of this name; did you mean "issues_list"?`,
		issues + "tools: {issues_create: {cache: {}}}":                                 "only a read tool",
		issues + "prefix: gh_\n    tools: {issues_list: {}}":                           `final name, "gh_issues_list"`,
		issues + "\n  b: {url: 'http://localhost:1', tools: {issues_list: {path: /}}}": "clashes",
	} {
		got := mistakesOf(t, importing(keys), "api.yaml", document)
		equal(t, keys, len(got), 1)
		contains(t, got.Error(), want)
	}
	contains(t, mistakesOf(t, importing("")).Error(), `line 4: upstreams.gh.openapi: "api.yaml": cannot read`)
	got := mistakesOf(t, importing("fallback: issues_list"), "api.yaml", "<html>")
	equal(t, "a bad document, and nothing that follows from it", []int{len(got), got[0].Line}, []int{1, 4})
}

func TestMCPImport(t *testing.T) {
	c := mustParse(t, `
defaults: {idempotency_header: Idempotency-Key, fallback: fs_send}
upstreams:
  files:
    mcp: {command: server}
    exclude: ["delete*"]
    prefix: fs_
    tools:
      fs_read_file: {description: Read., fixed_arguments: {root: /data}}
      fs_send: {cache: {ttl: 1s}}
      fs_gone: {}
  api: {url: "http://localhost:1", tools: {fs_stat: {path: /}}}
`)
	u := c.Upstreams[0]
	tools, found := c.Tools(Lists{u: {
		{Name: "read.file", Effect: tool.Read, InputSchema: []byte(`{"type":"object","required":["root","path"]}`)},
		{Name: "read/file"}, {Name: "delete_all"}, {Name: "send"}, {Name: "stat", InputSchema: []byte(`null`)},
		{Name: "odd", InputSchema: []byte(`{"type":"string"}`)}, {Name: "junk", InputSchema: []byte(`{"a":`)}, {Name: "send"},
	}})
	var names []string
	for _, t := range tools {
		names = append(names, t.Upstream+" "+t.Name)
	}
	if !slices.Equal(names, []string{"api fs_stat", "files fs_read_file", "files fs_read_file_2", "files fs_send"}) {
		t.Fatalf("tools %q, findings %v", names, found)
	}
	read, send := tools[1], tools[3]
	equal(t, "validation", []config.Validation{tools[0].Validate, read.Validate}, []config.Validation{config.Strict, config.Advise})
	equal(t, "tool", read.Tool, tool.Tool{Name: "fs_read_file", Description: "Read.", Effect: tool.Read, Upstream: "files", InputSchema: []byte(`{"type":"object","required":["path"]}`)})
	equal(t, "remote name", read.RemoteName, "read.file")
	equal(t, "times", []time.Duration{read.Timeout, read.Deadline}, []time.Duration{time.Minute, 195 * time.Second})
	equal(t, "no hint", send.Effect, tool.Write)
	equal(t, "a write's cache", send.Cache, config.Cache{})
	equal(t, "a child's idempotency header", send.IdempotencyHeader, "")
	contains(t, found.Warnings.Error(), "clash", "listed twice", `skipped "odd"`, `skipped "junk"`)
	contains(t, found.Mistakes.Error(), "only a read tool", "fs_gone", `"fs_stat" clashes`, "a fallback must be a read tool")
}

func TestClashingNamesOfMCPServersGetTheirServersName(t *testing.T) {
	c := mustParse(t, smallest+"mcpServers: {work files: {command: x}, home: {command: x}}")
	tools, found := c.Tools(Lists{c.Upstreams[1]: {{Name: "read"}, {Name: "sync"}}, c.Upstreams[2]: {{Name: "read"}, {Name: "forecast"}}})
	var names []string
	for _, t := range tools {
		names = append(names, t.Name)
	}
	equal(t, "names", names, []string{"forecast", "work_files_read", "sync", "home_read", "home_forecast"})
	equal(t, "findings", found, Findings{})
}

func TestWrapKeepsNamesAndSchemasAsTheyAre(t *testing.T) {
	cfg, _ := config.Wrapped{Command: []string{"x"}}.Config()
	c, _ := Loader{}.Build(t.Context(), cfg, nil)
	const published = `{"type":"object","properties":{"a":{"type":"string","nullable":true}}}`
	tools, _ := c.Tools(Lists{c.Upstreams[0]: {{Name: "2fa.check/now", InputSchema: []byte(published), OutputSchema: []byte(`{}`)}}})
	equal(t, "tool", []string{tools[0].Name, string(tools[0].PublishedSchema), string(tools[0].OutputSchema)}, []string{"2fa.check/now", published, "{}"})
}

func TestAToolWithNoHintsIsOnlyAssumedToBeAWrite(t *testing.T) {
	c := mustParse(t, "upstreams:\n  s:\n    mcp: {command: server}\n    tools: {configured: {effect: write}}\n")
	var list []tool.Tool
	for name, annotations := range map[string]string{
		"bare": `null`, "titled": `{"title":"Run","openWorldHint":true}`, "unreadable": `{"readOnlyHint":null}`, "configured": `{}`,
		"changes": `{"readOnlyHint":false}`, "adds": `{"destructiveHint":false}`, "destroys": `{"destructiveHint":true}`,
	} {
		list = append(list, tool.Tool{Name: name, Effect: tool.Write, InputSchema: []byte(`{"type":"object"}`), Definition: []byte(`{"annotations":` + annotations + `}`)})
	}
	tools, _ := c.Tools(Lists{c.Upstreams[0]: list})
	var assumed []string
	for _, imported := range tools {
		if imported.AssumedWrite {
			assumed = append(assumed, imported.Name)
		}
	}
	equal(t, "assumed", slices.Sorted(slices.Values(assumed)), []string{"bare", "titled", "unreadable"})
}
