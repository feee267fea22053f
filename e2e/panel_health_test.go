//go:build unix

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"toolproxy/internal/testutil/need"
)

// crashingServer is an MCP server that throws, with its secret, in the call "now" or just after the call "soon".
const crashingServer = `
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const send = (reply) => console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
  const crash = () => { throw new Error("crashed " + params.name + " with " + process.env.API_TOKEN); };
  if (id === undefined) return;
  if (method === "initialize") return send({ result: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "crash", version: "1" } } });
  if (method === "tools/list") return send({ result: { tools: ["now", "soon"].map((name) => ({ name, inputSchema: { type: "object" } })) } });
  if (method !== "tools/call") return send({ error: { code: -32601, message: "no such method" } });
  if (params.name === "now") crash();
  send({ result: { content: [] } });
  setTimeout(crash, 20);
});`

func upstreamRow(name string) string { return fmt.Sprintf("#upstreams [data-key=%q]", name) }

// lacks fails the test if an element holds one of the texts.
func (tab panelTab) lacks(selector string, texts ...string) {
	tab.t.Helper()
	got := tab.text(selector)
	for _, text := range texts {
		if strings.Contains(got, text) {
			tab.t.Errorf("%s shows %q: %s", selector, text, got)
		}
	}
}

func TestPanelJudgesUpstreamsByEvidence(t *testing.T) {
	t.Parallel()
	const secret = "child-secret-0123456789"
	var hanging atomic.Int32
	api := startAPI(t, func(n int, w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			hanging.Add(1)
			<-r.Context().Done()
		}
		failOnRequest(n, w, r)
	})
	config := fmt.Sprintf(`
defaults: {retry: off}
upstreams:
  mixed: {url: %[1]q, tools: {good: {path: /}, broken: {path: /}, locked: {path: /}}}
  silent: {url: %[1]q, tools: {hang: {path: /hang}}}
  moved: {url: %[1]q, query: {status: "404"}, tools: {moved: {path: /}}}
  revoked: {url: %[1]q, query: {status: "401"}, headers: {x-key: first-wrong-key}, tools: {revoked: {path: /}}}
  back: {url: %[1]q, tools: {back: {path: /}}}
  partly: {url: %[1]q, breaker: {failure_threshold: 3, reset_timeout: 100s}, tools: {alive: {path: /}, dead: {path: /}}}
  child: {mcp: {command: %q, args: [%q], env: {API_TOKEN: "${CHILD_TOKEN}"}}}
`, api.URL, need.Program(t, "node"), writeFile(t, filepath.Join(t.TempDir(), "server.cjs"), crashingServer))
	p := startProxy(t, config, "CHILD_TOKEN="+secret)
	call := func(name string, status int) {
		p.invoke(fmt.Sprintf(`{"tool": %q, "arguments": {"status": %d}}`, name, status))
	}
	tab := openPanel(t, p.URL+"/debug")
	step := func(name string, run func(tab panelTab)) {
		t.Run(name, func(t *testing.T) { run(panelTab{t, tab.ctx}) })
	}

	step("one tool fails beside another", func(tab panelTab) {
		const times = `[...document.querySelectorAll('#upstreams [data-key="mixed"] time')].map((time) => time.title).join()`
		call("broken", 500)
		call("locked", 401)
		tab.shows(upstreamRow("mixed"), "broken: server, HTTP 500 since", "locked: auth, HTTP 401 since")
		since := tab.evaluate(times)
		call("good", 200)
		call("broken", 500)
		call("good", 200)
		tab.shows(upstreamRow("mixed"), "60% failing")
		if now := tab.evaluate(times); now != since || strings.Count(now, ",") != 1 {
			tab.t.Errorf("the faults began at %s, and after a neighbour's success at %s", since, now)
		}
		tab.shows("#upstreams tbody tr:first-child", "mixed")
	})
	step("callers give up first", func(tab panelTab) {
		ctx, giveUp := context.WithCancel(t.Context())
		go p.try(ctx, "POST", "/v1/invoke", `{"tool": "hang"}`)
		eventually(tab.t, "the call arrives", func() bool { return hanging.Load() == 1 })
		giveUp()
		tab.shows(upstreamRow("silent"), "no answer when the caller gave up")
		tab.shows(upstreamRow("silent")+" .pill.warn", "no sign that it works")
	})
	step("only 404", func(tab panelTab) {
		p.invoke(`{"tool": "moved"}`)
		tab.shows(upstreamRow("moved"), "no sign that it works", "HTTP 404")
	})
	step("another wrong key", func(tab panelTab) {
		p.invoke(`{"tool": "revoked"}`)
		tab.shows(upstreamRow("revoked"), "100% failing")
		writeFile(t, p.ConfigFile, strings.Replace(config, "first-wrong-key", "second-wrong-key", 1))
		tab.shows(upstreamRow("revoked"), "not yet known")
	})
	step("a recovery", func(tab panelTab) {
		call("back", 500)
		call("back", 500)
		call("back", 200)
		tab.shows(upstreamRow("back"), "recovered at", "s ago")
		tab.lacks(upstreamRow("back"), "failing")
	})
	step("one tool's circuit", func(tab panelTab) {
		for range 8 {
			call("alive", 200)
			call("dead", 500)
		}
		tab.shows(upstreamRow("partly"), "dead open probe in")
		tab.lacks(upstreamRow("partly"), "closed")
		tab.shows("#summary", "Open breakers 1")
	})
	step("a child dies", func(tab panelTab) {
		p.invoke(`{"tool": "soon"}`)
		tab.shows(upstreamRow("child"), "unsteady", "Restarted 1 time, last at", "Error: crashed soon with [redacted]")
		eventually(tab.t, "a call reaches the next child", func() bool {
			time.Sleep(100 * time.Millisecond)
			return p.invoke(`{"tool": "now"}`).Executed == "unknown"
		})
		tab.shows(upstreamRow("child"), "Restarted 2 times", "Error: crashed now with [redacted]")
		tab.lacks("body", secret)
	})
}

func TestPanelShowsWhatTheProxySaved(t *testing.T) {
	t.Parallel()
	api := startAPI(t, func(n int, w http.ResponseWriter, r *http.Request) {
		if n == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		failOnRequest(n, w, r)
	})
	p := startProxy(t, `
upstreams:
  api: {url: "`+api.URL+`", retry: {base_delay: 1ms}, tools: {search: {path: /}, order: {method: POST, effect: write, path: /}}}
`)
	p.invoke(`{"tool": "search"}`)
	for range 3 {
		p.invoke(`{"tool": "order", "idempotency_key": "k"}`)
	}
	p.block("chat-1")
	p.invoke(`{"tool": "search", "arguments": {"status": 400}, "session": "chat-2"}`)
	p.invoke(`{"tool": "search", "arguments": {"status": 200}, "session": "chat-2"}`)

	tab := openPanel(t, p.URL+"/debug")
	tab.shows("#worth", "Calls rescued 1 1 by a retry", "Duplicate writes prevented 2", "Loops stopped 1")
	tab.shows(`#tools [data-key="search"] [data-title="Recovered"]`, "1")
}
