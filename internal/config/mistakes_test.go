package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestEachMistakeHasItsLineAndCause(t *testing.T) {
	t.Setenv("TWO_LINES", "first-line\r\nX-Other: 1")
	t.Setenv("EMPTY", "")
	t.Setenv("WORD", "soon")
	mcp := func(keys string) string { return "upstreams:\n  m:\n    mcp: {command: server}\n    " + keys + "\n" }
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{"", 1, "empty"},
		{"\ufeff# only a comment\r\n\r\n", 1, "empty"},
		{"---\n", 1, "empty"},
		{"- a\n", 1, "a map of keys"},
		{"listen: :1\n---\nlisten: :2\n", 2, "second YAML document"},
		{"upstreams:\n", 1, "nothing follows"},
		{"clients:\n", 1, "nothing follows"},
		{"upstreams:\n\tapi: {}\n", 2, "tab"},
		{"upstreams:\n  a: b\n\tc: d\n", 3, "tab"},
		{"upstreams:\n\u00a0\u00a0a: b\n", 2, "no-break space"},
		{"defaults:\n  timeout:\u00a05s\n", 2, "no-break space"},
		{"```yaml\nlisten: :1\n```\n", 1, "Markdown"},
		{"listen: :1\n// a: comment\n", 2, "not //"},
		{"{\n  // a comment\n  \"listen\": \":1\"\n  \"limits\": {}\n}", 4, "not valid JSON at column 3"},
		{"// a comment\n{\"listen\": \":1\",\n\"listen\": 2}", 3, "duplicate key"},
		{`{"a": ` + strings.Repeat("[", 1<<20), 1, "nested more than"},
		{"listen: :1\n# caf\xe9\n", 2, "UTF-8"},
		{"l\x00i\x00", 1, "UTF-8"},
		{"listen: :1\n# \x1b[0m\n", 2, "control character"},
		{"listen: \"a\nstore: b\n\n", 1, "quoted scalar"},
		{"limits: {max_queue: 1\nstore: b\n", 1, "flow mapping"},
		{"listen: :1\n store: b\n", 2, "indentation"},
		{withTool("path: /users/{id}"), 5, "needs quotes"},
		{withUpstream("headers: {a: ${WORD}}"), 4, "needs quotes"},
		{"clients:\n  a: {key: 12345678, tools: [*]}", 2, "needs quotes"},
		{"clients:\n  a: {key: 12345678, tools: [*_list]}", 2, "in quotes"},
		{withUpstream(`ca_file: "C:\Users\ca.pem"`), 4, "single quotes"},
		{withUpstream("headers: {a: !env KEY}"), 4, "unknown YAML tag"},
		{"listen: :1\n\nlisten: :2\n", 3, `duplicate key "listen"; the first is on line 1`},
		{withTool("path: /, default_arguments: {a: 1, a: 2}"), 5, "duplicate key"},
		{"defaults: &d\n  retry: *d\n", 2, "inside its own anchor"},
		{"defaults:\n  <<: 5\n", 2, "merges a map"},
		{withTool("path: /, default_arguments: {a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300) + "}"), 5, "nested more than"},

		{"upstream: {}", 1, `unknown key "upstream"; did you mean "upstreams"?`},
		{"Listen: :1", 1, `did you mean "listen"?`},
		{`{"mcpservers": {}}`, 1, `did you mean "mcpServers"?`},
		{"colour: red", 1, "the keys at the top level are listen, store"},
		{withTool("path: /, timout: 1s"), 5, `upstreams.api.tools.t: unknown key "timout"; did you mean "timeout"?`},
		{withTool("path: /, inputSchema: {}"), 5, `did you mean "input_schema"?`},
		{withTool("path: /, retry: {max_retries: 2}"), 5, `belongs under repair, not under retry`},
		{withTool("path: /, breaker: {}"), 5, "belongs in defaults or on an upstream, not on a tool"},
		{withTool("path: /, timeout:5s"), 5, `space after "timeout:"`},
		{"local_tools: {bash: {timeout: 1s}}", 1, "not on a local tool"},

		{withUpstream("headers: {a: '${NOT_SET_ANYWHERE}'}"), 4, "NOT_SET_ANYWHERE is not set"},
		{withUpstream("timeout: ${NOT_SET_ANYWHERE}"), 4, "NOT_SET_ANYWHERE is not set"},
		{withUpstream("headers: {a: '${file:no.key}'}"), 4, "no.key"},
		{withUpstream("headers: {a: '${file:empty.key}'}"), 4, "empty.key is empty"},
		{withUpstream("headers: {a: '${file:.}'}"), 4, "not a regular file"},
		{withUpstream("headers: {a: '${WORD'}"), 4, "not closed"},
		{withUpstream("headers: {a: '${env:WORD}'}"), 4, "${NAME:-default}"},
		{withUpstream("headers: {a: '${TWO_LINES}'}"), 4, "line break"},
		{withUpstream("headers: {a: 1, A: 2}"), 4, "twice"},
		{withUpstream("headers: {a b: 1}"), 4, "header name"},
		{withUpstream("headers: [a]"), 4, "expected a map"},
		{withUpstream("timeout: ${WORD}"), 4, `found "${WORD}"`},
		{withUpstream("timeout: 0"), 4, "above zero"},
		{withUpstream("timeout: -1s"), 4, "duration"},
		{withUpstream("timeout: 99999999999999999999"), 4, "duration"},
		{withUpstream("timeout:"), 4, "found nothing"},
		{withUpstream("retry: 3"), 4, "max_attempts"},
		{withUpstream("retry: {max_attempts: 1.5}"), 4, "whole number"},
		{withUpstream("repair: {max_retries: 0}"), 4, "repair: off"},
		{withUpstream("repair: {note: '{count}'}"), 4, "{count}"},
		{withUpstream("cache: 30s"), 4, "ttl"},
		{withUpstream("rate_limit: 10"), 4, "10/s"},
		{withUpstream("rate_limit: 0/s"), 4, "10/s"},
		{withUpstream("effect: safe"), 4, "read, idempotent, write"},
		{withUpstream("errors: [{when: '.status ==', type: quota}]"), 4, "jq"},
		{withUpstream("errors: [{when: .status, type: fatal}]"), 4, "quota"},
		{withUpstream("errors: [{type: quota}]"), 4, "when is missing"},
		{withUpstream("ca_file: empty.key"), 4, "no PEM certificate"},
		{withUpstream("ca_file: no.pem"), 4, "no.pem"},
		{withUpstream("prefix: a_"), 4, "imports"},
		{withUpstream("oauth2: {token_url: 'http://localhost:1', client_id: a}"), 4, "client_secret is missing"},
		{"upstreams:\n  a: {tools: {}}", 2, "url is missing"},
		{"upstreams:\n  a: http://localhost:1", 2, "expected a map"},
		{"upstreams:\n  a: {url: 'http://localhost:1'}", 2, "no tools"},
		{"upstreams:\n  a: {url: api.example.com, tools: {}}", 2, "https://"},
		{"upstreams:\n  a: {url: 'http://localhost:99999', tools: {}}", 2, "port"},
		{"upstreams:\n  a: {url: 'http://localhost/{x}', tools: {}}", 2, "tool's path"},
		{"upstreams:\n  a: {url: 'http://u:p@localhost', headers: {authorization: x}, tools: {}}", 2, "keep one"},
		{"upstreams:\n  a/b: {url: 'http://localhost', tools: {}}", 2, "slash"},
		{"listen: http://localhost:80", 1, "127.0.0.1:8080"},
		{"store: localhost:6379", 1, "redis://"},
		{"limits: {max_request_bytes: 4M}", 1, "4MiB"},

		{"clients:\n  a: {admin: true}", 2, "key is missing"},
		{"clients:\n  a: {key: '${EMPTY}'}", 2, "empty"},
		{"clients:\n  a: {key: '${TWO_LINES}'}", 2, "line break"},
		{"clients:\n  '': {key: 12345678}", 2, "name cannot be empty"},
		{"clients:\n  a: {key: 12345678}\n  b: {key: 12345678}", 3, `"a" has the same key`},
		{"clients:\n  a:\n    key: 12345678\n    tools:\n", 4, "write []"},
		{"clients:\n  a: {key: 12345678, tools: ['a*[']}", 2, "not a valid glob"},
		{"clients:\n  a: {key: 12345678, tools: 'a, b'}", 2, "as a list"},
		{"clients:\n  a: {key: 12345678, admin: maybe}", 2, "true or false"},

		{withTool("description: a"), 5, "path is missing"},
		{withTool("path: 'https://example.com/a'"), 5, "no scheme or host"},
		{withTool("path: '/a/{b'"), 5, "path"},
		{withTool("path: /, method: FETCH"), 5, "GET, HEAD, POST"},
		{withTool("path: /, method: post"), 5, `"effect: read" if it changes nothing`},
		{withTool("path: /, method: PATCH"), 5, "PATCH tool must state its effect"},
		{withTool("path: /, body: xml"), 5, "json, form"},
		{withTool("path: /, select: '.a |'"), 5, "select"},
		{withTool("path: /, default_arguments: {a: 1}, fixed_arguments: {a: 2}"), 5, "keep one"},
		{withTool("path: /, fallback: t"), 5, "its own fallback"},
		{"upstreams:\n  a: {url: 'http://localhost:1', tools: {web.search: {path: /}}}", 2, `"web_search" would do`},

		{"upstreams:\n  m: {mcp: {}}", 2, "command or url is missing"},
		{"upstreams:\n  m: {mcp: {command: x, url: 'http://localhost:1'}}", 2, "either"},
		{"upstreams:\n  m: {mcp: {command: npx -y @scope/server}}", 2, "args"},
		{"upstreams:\n  m: {mcp: {command: x, env: [A=b]}}", 2, "expected a map"},
		{"upstreams:\n  m: {mcp: {url: 'http://localhost:1', headers: {}}}", 2, "belongs on an upstream"},
		{mcp("url: http://localhost:1"), 4, "under mcp"},
		{mcp("headers: {a: b}"), 4, "mcp.env"},
		{mcp("idempotency_header: Key"), 4, "no headers"},
		{mcp("prefix: 'a.'"), 4, "letters"},
		{mcp("tools: {a: {path: /}}"), 4, "from its source"},
	} {
		got := mistakesOf(t, c.text, "empty.key", "\n")
		if len(got) != 1 || got[0].Line != c.line || !strings.Contains(got[0].Text, c.want) {
			t.Errorf("in:\n%.300s\ngot:\n%v\nwant one mistake, on line %d, with %q", c.text, got, c.line, c.want)
		}
	}
}

func TestEverySlipOfAKeyIsLedBackToIt(t *testing.T) {
	// Some slips of these are as near to a second key.
	lookAlike := map[string]string{"ca_file": "file", "max_key_bytes_per_client": "max_kept_bytes_per_client", "max_mcp_connections": "max_connections"}
	for _, s := range sections {
		for _, key := range s.keys {
			for i := range len(key) - 1 {
				dropped, doubled, swapped := key[:i]+key[i+1:], key[:i+1]+key[i:], key[:i]+string(key[i+1])+string(key[i])+key[i+2:]
				for _, slip := range []string{dropped, doubled, swapped, strings.ToUpper(key), strings.ReplaceAll(key, "_", "-")} {
					got := s.explainUnknown(slip)
					names := func(key string) bool { return strings.Contains(got, fmt.Sprintf("did you mean %q", key)) }
					if slip != key && len(slip) > 2 && !names(key) && !names(lookAlike[key]) {
						t.Errorf("%s, for %s: %s", s.where, key, got)
					}
				}
			}
		}
	}
}
