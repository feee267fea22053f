package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"toolproxy/internal/tool"
)

func withServer(entry string) string { return `{"mcpServers": {"s": {` + entry + `}}}` }

func upstreamNames(c *Config) (names []string) {
	for _, u := range c.Upstreams {
		names = append(names, u.Name)
	}
	return names
}

func TestAVSCodeFileReadsAsItStands(t *testing.T) {
	t.Setenv("DOCS_TOKEN", "token-from-outside")
	const text = `// Servers for this project.
{
	"inputs": [{"id": "docs-token", "type": "promptString"}, {"id": "region", "default": "eu"}],
	"servers": {
		/* in the project */
		"io.example/notes": {
			"type": "stdio",
			"command": "./bin/notes", // built by make
			"args": ["${workspaceFolder}${/}data", 8080, "https://example.com/*/a", "${input:region}",],
			"cwd": "tools",
			"envFile": "${workspaceFolder}/.env",
			"env": {"MODE": "fast", "UNSET": null},
			"dev": {"watch": "${NOT_SET_ANYWHERE}"},
		},
		"docs": {"type": "sse", "url": "https://docs.example.com/sse", "headers": {"Authorization": "Bearer ${input:docs-token}"}},
	},
} // the end`
	for name, saved := range map[string]string{"clean": text, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "UTF-16": utf16File(text)} {
		project := folder(t, ".env", "# keys\r\nexport A=1 # one\r\nB = \"two words\"\r\nMODE=slow\r\nC=\r\n")
		c, err := Parse([]byte(saved), filepath.Join(project, ".vscode"))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		equal(t, name, upstreamNames(c), []string{"io.example_notes", "docs"})
		equal(t, name, *c.Upstreams[0].MCP, MCP{
			Command: filepath.Join(project, "tools", "bin", "notes"), Args: []string{filepath.Join(project, "data"), "8080", "https://example.com/*/a", "eu"},
			Env: map[string]string{"A": "1", "B": "two words", "C": "", "MODE": "fast"}, Dir: filepath.Join(project, "tools"), InheritEnv: true, Transparent: true,
		})
		docs := c.Upstreams[1]
		equal(t, name, fmt.Sprint(docs.URL, docs.MCP.SSE, docs.Header), "https://docs.example.com/sse true map[Authorization:[Bearer token-from-outside]]")
		contains(t, strings.Join(c.Secrets, " "), "token-from-outside")
		equal(t, name, c.Warnings.Lines(), []string{`line 6: servers.io.example/notes: toolproxy does not use "dev"`})
	}
}

func TestEachClientsVariables(t *testing.T) {
	t.Setenv("A", "one")
	t.Setenv("HOME", "/home/me")
	for written, want := range map[string]struct{ text, warning string }{
		"${A} ${env:A} $A":         {"one one one", ""},
		"pa$word $1 $OWN":          {"pa$word $1 $OWN", ""},
		"$UNSET_ONE":               {"$UNSET_ONE", "stays as it is"},
		"~/notes/":                 {"/home/me/notes/", ""},
		"~other a~/b":              {"~other a~/b", ""},
		"${UNSET_ONE:-${A}}":       {"one", ""},
		"${userHome}":              {"/home/me", ""},
		"Authorization:${OWN}":     {"Authorization:${OWN}", ""},
		"a${env:UNSET_ONE}":        {"a", "UNSET_ONE is not set"},
		"${UNSET_ONE}":             {"${UNSET_ONE}", "stays as it is"},
		"echo ${1%.txt} ${unended": {"echo ${1%.txt} ${unended", "stays as it is"},
	} {
		c := mustParse(t, withServer(`"command": "x", "env": {"OWN": "a"}, "args": ["`+written+`"]`))
		equal(t, written, c.Upstreams[0].MCP.Args, []string{want.text})
		equal(t, written, len(c.Warnings) > 0, want.warning != "")
		contains(t, c.Warnings.Error(), want.warning)
	}
}

func TestOnlyVariablesThatMayBeCredentialsAreMasked(t *testing.T) {
	t.Setenv("STAGE", "development")
	t.Setenv("DB_PASS", "plainwords")
	t.Setenv("GH", "x9Qw7Zr2k")
	c := mustParse(t, withServer(`"command": "x", "env": {"A": "${STAGE}", "B": "${env:DB_PASS}", "C": "${GH}"}`))
	equal(t, "secrets", c.Secrets, []string{"plainwords", "x9Qw7Zr2k"})
}

func TestAPlainWordIsASecretOnlyByItsName(t *testing.T) {
	for _, tc := range []struct {
		name, variable, text string
		masked               bool
	}{
		{"JIRA_PROJECT_KEY", "JIRA_PROJECT_KEY", "PLATFORM", false},
		{"SPACE", "CONFLUENCE_SPACE_KEY", "Engineering", false},
		{"REALM", "KEYCLOAK_REALM", "employees", false},
		{"REGION", "AWS_REGION", "eu-central-1", false},
		{"PROJECT", "LANGFUSE_PROJECT_KEY", "pk9Qw7Zr2k", true},
		{"A", "JIRA_API_KEY", "PLATFORM", true},
		{"A", "GITHUB_PAT", "swordfish", true},
		{"A", "SMTP_AUTH", "swordfish", true},
	} {
		t.Setenv(tc.variable, tc.text)
		env := fmt.Sprintf(`"command": "x", "env": {%q: "${%s}"}`, tc.name, tc.variable)
		for _, text := range []string{withServer(env), "upstreams: {s: {mcp: {" + env + "}}}"} {
			equal(t, text, len(mustParse(t, text).Secrets) > 0, tc.masked)
		}
	}
	t.Setenv("WORD", "swordfish")
	for keys, masked := range map[string]bool{
		`env: {DB_PASSWORD: "${WORD}"}`: true, `args: [--password, "${WORD}"]`: true, `args: ["--token=${WORD}"]`: true, `args: [--project, "${WORD}"]`: false,
	} {
		equal(t, keys, len(mustParse(t, "upstreams: {s: {mcp: {command: x, "+keys+"}}}").Secrets) > 0, masked)
		equal(t, keys, len(mustParse(t, "mcpServers: {s: {command: x, "+keys+"}}").Secrets) > 0, masked)
	}
}

func TestABareVariableIsLeftToWhoeverWouldReadIt(t *testing.T) {
	t.Setenv("A", "one")
	shell := mustParse(t, withServer(`"command": "/bin/bash", "args": ["-lc", "A=two; run $A"]`))
	equal(t, "a script", shell.Upstreams[0].MCP.Args[1], "A=two; run $A")
	c, err := Load(filepath.Join(folder(t, ".mcp.json", withServer(`"command": "x", "args": ["$A"]`)), ".mcp.json"))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "Claude Code's file", c.Upstreams[0].MCP.Args, []string{"$A"})
	contains(t, c.Warnings.Error(), "write ${NAME}")
}

func TestGeminisLists(t *testing.T) {
	c := mustParse(t, `{"mcp": {"excluded": ["c"]}, "mcpServers": {
		"a": {"command": "x", "includeTools": ["read", "run(ls)"], "excludeTools": ["read"], "disabledTools": ["drop"]},
		"b": {"command": "x", "includeTools": []}, "c": {"command": "x"}}}`)
	equal(t, "servers", upstreamNames(c), []string{"a", "b"})
	equal(t, "lists", [][]string{c.Upstreams[0].Include, c.Upstreams[0].Exclude, c.Upstreams[1].Include}, [][]string{{"read", "run"}, {"drop", "read"}, {}})
	equal(t, "warnings", len(c.Warnings), 0)
}

func TestACommandMayBeAWholeLine(t *testing.T) {
	for entry, want := range map[string]string{
		`"command": "npx -y pkg --dir='a b'", "args": ["c"]`: "npx|-y|pkg|--dir=a b|c",
		`"command": "/opt/My Tools/server", "args": []`:      "/opt/My Tools/server",
	} {
		m := mustParse(t, withServer(entry)).Upstreams[0].MCP
		equal(t, entry, strings.Join(append([]string{m.Command}, m.Args...), "|"), want)
	}
}

func TestAnEntryThatCannotBeUsedStopsNoOther(t *testing.T) {
	own, _ := os.Executable()
	for entry, want := range map[string]string{
		`{"command": "x", "disabled": true, "args": ["${input:a}"]}`: "",
		`{"command": "/usr/local/bin/toolproxy", "args": ["serve"]}`: "toolproxy itself",
		fmt.Sprintf(`{"command": %q}`, own):                          "toolproxy itself",
		`{"url": "http://localhost:8123/mcp"}`:                       "toolproxy itself",
		`{"command": "x", "env": {"KEY": "${input:api-key}"}}`:       "set the environment variable API_KEY",
		`{"type": "ws", "url": "ws://localhost:1"}`:                  "stdio, http or sse",
		`{"url": "<your url>"}`:                                      "https://",
		`{"args": []}`:                                               "command or url is missing",
		`"a note"`:                                                   "expected a map",
	} {
		c := mustParse(t, `{"mcpServers": {"bad": `+entry+`, "good": {"url": "http://localhost:8124/mcp"}}}`)
		c.SkipOwnAddress("127.0.0.1:8123")
		equal(t, entry, upstreamNames(c), []string{"good"})
		equal(t, entry, len(c.Warnings), min(len(want), 1))
		contains(t, c.Warnings.Error(), want)
	}
	contains(t, mustParse(t, withServer(`"command": "${input:a}"`)).Warnings.Error(), "set the environment variable A", "no server")
	contains(t, mistakesOf(t, withServer(`"args": []`)).Error(), "command or url is missing")
}

func TestAChildThatServesTheSameFileStartsNothing(t *testing.T) {
	path := filepath.Join(folder(t, "mcp.json", withServer(`"command": "sh", "args": ["-c", "toolproxy serve --stdio -c mcp.json"]`)), "mcp.json")
	parent, _ := Load(path)
	for name, text := range parent.Upstreams[0].MCP.Env {
		t.Setenv(name, text)
	}
	child, err := Load(path)
	equal(t, fmt.Sprint(err), len(child.Upstreams), 0)
}

func TestServersInsideAClientsSettings(t *testing.T) {
	here, _ := os.Getwd()
	for text, want := range map[string][]string{
		`{"editor.tabSize": 2, "mcp": {"servers": {"a": {"command": "x"}}}}`:                                                 {"a"},
		`{"globalShortcut": "${", "defaultMode": 1, "mcpServers": {"a": {"command": "x"}, "a": {"command": "y"}}}`:           {"a"},
		fmt.Sprintf(`{"projects": {"/b": {"mcpServers": {"b": {}}}, %q: {"mcpServers": {"a": {"command": "x"}}}}}`, here):    {"a"},
		"upstreams: {a: {url: 'http://localhost:1', tools: {}}}\nmcpServers: {b: {command: x}, a: {command: x}}\ninputs: []": {"a", "b"},
	} {
		equal(t, text, upstreamNames(mustParse(t, text)), want)
	}
	contains(t, mistakesOf(t, "listen: 1\nclinets: {}\nmcpServers: {}").Error(), `did you mean "clients"`)
	contains(t, mustParse(t, `{"mcpServers": {}}`).Warnings.Error(), "no server")
}

func TestTransparentServersKeepResultsAndOutlastLongJobs(t *testing.T) {
	times := func(c *Config) []time.Duration {
		p := c.Upstreams[0].Defaults.Policy(tool.Tool{Name: "t"})
		return []time.Duration{p.Timeout, p.Deadline, p.KeepResults, p.RespondWithin}
	}
	wrapped, _ := Wrapped{Command: []string{"x"}}.Config()
	const server = "mcpServers: {a: {command: x}}\n"
	for _, c := range []*Config{wrapped, mustParse(t, server)} {
		equal(t, "by default", times(c), []time.Duration{time.Hour, time.Hour, 15 * time.Minute, 50 * time.Second})
	}
	equal(t, "behind a search", mustParse(t, server+"defaults: {tool_search: on}").Upstreams[0].Defaults.Unlisted, true)
	equal(t, "under defaults", times(mustParse(t, server+"defaults: {timeout: 2h, respond_within: off}")), []time.Duration{2 * time.Hour, 2 * time.Hour, 15 * time.Minute, 0})
}

func TestWrapTakesItsCommandLineAsItIs(t *testing.T) {
	c, _ := Wrapped{Command: []string{"./my server", "${HOME}", ""}}.Config()
	equal(t, "child", *c.Upstreams[0].MCP, MCP{Command: "./my server", Args: []string{"${HOME}", ""}, InheritEnv: true, SingleClient: true, Transparent: true})

	c, _ = Wrapped{Command: []string{"https://mcp.example.com/mcp"}, Headers: []string{"x-api-key:  a:secret-${A}", "X-Region: eu-central"}}.Config()
	equal(t, "headers", fmt.Sprint(c.Upstreams[0].Header), "map[X-Api-Key:[a:secret-${A}] X-Region:[eu-central]]")
	equal(t, "secrets", c.Secrets, []string{"a:secret-${A}"})

	_, err := Wrapped{Command: []string{"https://mcp.example.com"}, Headers: []string{"sk-4f9a8b7c6d"}}.Config()
	equal(t, "a header with no name", fmt.Sprint(err), "write a --header as 'Name: value'")
}

func TestAPluginsFileMayBeTheListAlone(t *testing.T) {
	const list = `{"docs": {"type": "http", "url": "https://docs.example.com/mcp"}, "notes": {"command": "notes"}}`
	dir := folder(t, ".mcp.json", list, "toolproxy.json", list)
	c, err := Load(filepath.Join(dir, ".mcp.json"))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "upstreams", upstreamNames(c), []string{"docs", "notes"})

	_, err = Load(filepath.Join(dir, "toolproxy.json"))
	contains(t, fmt.Sprint(err), `unknown key "docs"`)
}

func TestAnUnsetCredentialIsNamed(t *testing.T) {
	c, err := Parse([]byte(withServer(`"url": "https://example.com", "headers": {"Authorization": "Bearer ${TOKEN_NOT_SET}"}`)), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	contains(t, c.Warnings.Error(), "TOKEN_NOT_SET is not set")
}
