package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"toolproxy/internal/testutil/need"
	"toolproxy/internal/testutil/redistest"
)

// panelTab is /debug, open in a real browser.
type panelTab struct {
	t   *testing.T
	ctx context.Context
}

func openPanel(t *testing.T, url string) panelTab {
	t.Helper()
	tab := openPage(t, url)
	tab.shows("#state", "live")
	return tab
}

func openPage(t *testing.T, url string) panelTab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(need.Program(t, "chromium", "chromium-browser", "google-chrome")), chromedp.StartTimeout(patience),
		chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.WindowSize(1280, 1400))
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	tab := panelTab{t, ctx}
	if err := chromedp.Do(ctx, chromedp.Navigate(url)); err != nil {
		t.Fatal(err)
	}
	return tab
}

func (tab panelTab) evaluate(expression string) string {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[string](expression, chromedp.EvalAwaitPromise))
	if err != nil {
		tab.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// text is what a person reads in an element, with " | " between a table's cells.
func (tab panelTab) text(selector string) string {
	return tab.evaluate(fmt.Sprintf(`(document.querySelector(%q)?.innerText ?? "").replaceAll("\t", " | ").replace(/\s+/g, " ")`, selector))
}

// shows waits, without reloading, until an element holds each of the texts.
func (tab panelTab) shows(selector string, texts ...string) {
	tab.t.Helper()
	var got string
	shown := false
	defer func() {
		if !shown {
			tab.t.Logf("%s holds: %s", selector, got)
		}
	}()
	eventually(tab.t, fmt.Sprintf("%s shows %q", selector, texts), func() bool {
		got = tab.text(selector)
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(got, text) })
	})
	shown = true
}

func (tab panelTab) do(step chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, step); err != nil {
		tab.t.Fatal(err)
	}
}

func (tab panelTab) click(selector string) {
	tab.t.Helper()
	tab.do(chromedp.Click(chromedp.CSS(selector)))
}

// failOnRequest answers with the status that the request's ?status= names, else with a result.
func failOnRequest(_ int, w http.ResponseWriter, r *http.Request) {
	status := http.StatusOK
	fmt.Sscan(r.URL.Query().Get("status"), &status)
	w.WriteHeader(status)
	io.WriteString(w, `{}`)
}

func TestPanelFollowsAnIncident(t *testing.T) {
	api := startAPI(t, failOnRequest)
	config := `
upstreams:
  api:
    url: ` + api.URL + `
    retry: {max_attempts: 2, base_delay: 1ms}
    breaker: {failure_threshold: 3, reset_timeout: 100s}
    tools:
      search: {path: /search}
      cached: {path: /cached, cache: {ttl: 1h}}
`
	p := startProxy(t, config)
	tab := openPanel(t, p.URL+"/debug")
	tab.shows("main", "No calls yet", "No session is blocked", "No call has failed", "closed", "memory")

	for range 2 {
		p.invoke(`{"tool": "cached"}`)
		p.invoke(`{"tool": "cached", "idempotency_key": "k"}`)
	}
	tab.shows(`#tools [data-key="cached"]`, "| 4 | none |", "2 cached", "1 replayed")
	tab.shows("#summary", "1 idempotency key")

	const failing = `{"tool": "search", "arguments": {"status": 500}, "session": "chat-1"}`
	var last outcome
	for range 4 {
		last = p.invoke(failing)
	}
	// Calls, failures and retries; then retried, recovered, aborted and blocked.
	tab.shows(`#tools tbody tr:first-child`, "search", "| 4 | 3 server 1 blocked | 3 |", "| 2 | 0 | 1 | 1 |")
	tab.shows("#upstreams", "open probe in")
	tab.shows("#blocked", "chat-1", "search")
	tab.shows("#failures tbody tr:first-child", last.ID)
	if got := tab.evaluate(`String([...document.querySelectorAll("#tools .failed")].some((bar) => bar.getBBox().height > 0))`); got != "true" {
		t.Error("the plot shows no failures")
	}

	tab.click("#upstreams button")
	tab.shows("#upstreams", "closed")
	tab.click("#blocked button")
	tab.shows("#blocked", "No session is blocked")
	if o := p.invoke(failing); o.Attempts != 2 || o.Repair.Attempt != 1 {
		t.Errorf("after both buttons, the call should run and count from one: %s", o)
	}

	tab.evaluate(`getSelection().selectAllChildren(document.querySelector("#failures code")), ""`)
	selected := tab.evaluate(`String(getSelection())`)
	tab.shows("#failures tbody tr:first-child", p.invoke(`{"tool": "search", "arguments": {"status": 404}}`).ID)
	if now := tab.evaluate(`String(getSelection())`); now == "" || now != selected {
		t.Errorf("the selection was %q, and after an update is %q", selected, now)
	}

	tab.do(chromedp.SendKeys(chromedp.CSS("#filter"), "CACH"))
	tab.shows("#tools tbody tr:only-child", "cached")

	writeFile(t, p.ConfigFile, config+"timout: 3s\n")
	tab.shows("#banners", "The config file was refused", "timout")
	p.stop()
	tab.shows("body", "no answer", "The proxy gives no data", "cached")
}

func TestPanelWithAKeyAndHostileText(t *testing.T) {
	const (
		adminKey, botKey, upstreamKey = "admin-key-0123456789", "bot-key-0123456789", "upstream-key-0123456789"
		markup                        = `<img src=x onerror=alert(1)></script>"'&amp;`
		session                       = markup + `/../?a=%2F#+ é`
	)
	api := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		json.NewEncoder(w).Encode(map[string]string{"error": "<b>bold</b> for " + r.Header.Get("X-Key")})
	})
	p := startProxy(t, `
clients:
  "<i>bot&co": {key: `+botKey+`}
upstreams:
  "<u>api? #1":
    url: `+api.URL+`
    headers: {x-key: "${UPSTREAM_KEY}"}
    retry: off
    breaker: {failure_threshold: 1, reset_timeout: 1h}
    tools: {search: {path: /}}
`, "TOOLPROXY_API_KEY="+adminKey, "UPSTREAM_KEY="+upstreamKey)
	bot := p.as(botKey)
	bot.invoke(`{"tool": "search", "session": "by mistake ` + botKey + `"}`)
	report, _ := json.Marshal(map[string]string{"tool": markup, "session": session, "error": "a line of a private file"})
	for range 3 {
		bot.post("/v1/repair/report", string(report))
	}

	if open, asBot := p.do("GET", "/debug", ""), bot.do("GET", "/debug/stats", ""); open.StatusCode != http.StatusUnauthorized || asBot.StatusCode != http.StatusForbidden {
		t.Errorf("HTTP %d with no key, and %d with a key that is not an admin's", open.StatusCode, asBot.StatusCode)
	}
	stats := p.as(adminKey).do("GET", "/debug/stats", "").Text
	for _, private := range []string{adminKey, botKey, upstreamKey, "a private file"} {
		if strings.Contains(stats, private) {
			t.Errorf("/debug/stats holds %q", private)
		}
	}

	tab := openPanel(t, strings.Replace(p.URL, "//", "//anyone:"+adminKey+"@", 1)+"/debug")
	tab.shows("#upstreams", "<u>api? #1", "open")
	tab.shows("#tools", markup)
	tab.shows("#blocked", session, "<i>bot&co")
	tab.shows("#failures", "<b>bold</b> for [redacted]")
	if found := tab.evaluate(`document.querySelector("main :is(img, script, b, i, u)")?.outerHTML ?? ""`); found != "" {
		t.Errorf("text became the element %s", found)
	}
	tab.click("#upstreams button")
	tab.shows("#upstreams", "closed")
	tab.click("#blocked button")
	tab.shows("#blocked", "No session is blocked")

	for range 3 {
		bot.post("/v1/repair/report", `{"tool": "bash", "session": "..", "error": "failed"}`)
	}
	tab.shows("#blocked", "bash")
	tab.click("#blocked button")
	tab.shows("#blocked", "No session is blocked")

	// Were the page ever to slip, its policy would stop markup, styles and other origins.
	for what, try := range map[string]string{
		"require-trusted-types-for": `document.body.innerHTML = "<p>"`,
		"style-src-attr":            `document.body.setAttribute("style", "color: red")`,
		"connect-src":               `fetch("` + api.URL + `").catch(() => {})`,
	} {
		got := tab.evaluate(`new Promise((resolve) => {
			document.addEventListener("securitypolicyviolation", (e) => resolve(e.effectiveDirective), {once: true});
			try { ` + try + ` } catch {}
		})`)
		if got != what {
			t.Errorf("%s was stopped by %q, want %q", try, got, what)
		}
	}
}

func TestPanelShowsTheStoreLimitsAndSignIns(t *testing.T) {
	redis := redistest.Start(t)
	api := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			io.WriteString(w, `{"access_token": "token-0123456789", "token_type": "bearer", "expires_in": 3600}`)
			return
		}
		if r.URL.Path == "/mcp" {
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="http://`+r.Host+`/metadata"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	p := startProxy(t, `
store: `+redis.URL()+`
upstreams:
  api:
    url: `+api.URL+`
    oauth2: {token_url: `+api.URL+`/token, client_id: id, client_secret: secret-0123456789}
    rate_limit: 1/h
    tools: {search: {path: /}}
  files:
    mcp: {url: "http://`+freeAddress(t)+`/mcp"}
  tracker:
    mcp: {url: "`+api.URL+`/mcp"}
`, "HOME="+t.TempDir(), "XDG_CONFIG_HOME="+t.TempDir())
	tab := openPanel(t, p.URL+"/debug")
	tab.shows("#summary", "Store up")
	p.invoke(`{"tool": "search"}`)
	p.invoke(`{"tool": "search"}`)
	tab.shows("#upstreams", "1 refused as too late", "1 token asked for", "Not connected", "toolproxy login tracker")

	redis.Kill()
	p.invoke(`{"tool": "search", "session": "s"}`)
	tab.shows("main", "The store is down", "Store down")
	redis.Restart()
	tab.shows("#summary", "Store up")
}
