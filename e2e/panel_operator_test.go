//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"toolproxy/internal/testutil/redistest"
)

func (p *proxy) block(session string) {
	for range 3 {
		p.post("/v1/repair/report", fmt.Sprintf(`{"tool": "bash", "session": %q, "error": "failed"}`, session))
	}
}

func (tab panelTab) search(text string) {
	tab.evaluate(`document.querySelector("#filter").value = ""`)
	tab.do(chromedp.SendKeys(chromedp.CSS("#filter"), text))
}

// holds fails the test unless a JavaScript condition is true.
func (tab panelTab) holds(what, condition string) {
	tab.t.Helper()
	if got := tab.evaluate("String(" + condition + ")"); got != "true" {
		tab.t.Errorf("%s: got %s", what, got)
	}
}

func TestPanelTellsTheStoryOfACall(t *testing.T) {
	api := startAPI(t, timeoutThen429Then503)
	p := startProxy(t, apiConfig(api.URL, "timeout: 1s", "deadline: 30s", "retry: {base_delay: 20ms}", "repair: {max_retries: 1}"))
	id := p.invoke(`{"tool": "get", "session": "chat-7"}`).ID
	tab := openPanel(t, p.URL+"/debug/")

	tab.search(id)
	tab.shows("#found tbody", "transient", "timed out after 1s", "Waited before retrying", "HTTP 429", "Waited as the upstream asked", "HTTP 503")
	tab.click(`#found a[href="#chat-7"]`)
	tab.shows("#found", "chat-7", "blocked", "Clear", id)
	for _, name := range []string{"get", "api"} {
		tab.search("c_gone")
		tab.shows("#found", "That call is gone")
		tab.search(name)
		tab.shows("#found", id)
	}
}

func TestPanelPutsTheWorstFirstAndFitsAPhone(t *testing.T) {
	p := troubledFleet(t)
	p.block("chat-1")
	tab := openPanel(t, p.URL+"/debug")
	tab.shows("#upstreams tbody tr:nth-child(1)", "revoked", "100% failing", "since", "HTTP 401")
	tab.shows("#upstreams tbody tr:nth-child(2)", "masked", "100% failing", "since", "HTTP 500")
	tab.shows("#summary .axis", "5 min ago", "now")
	tab.shows("#tools thead", "5 min ago", "Proxy retries", "Sent back")
	if clock := tab.text("#failures time"); !regexp.MustCompile(`^\d+:\d\d:\d\d [A-Z]+`).MatchString(clock) {
		t.Errorf("the time %q has no zone", clock)
	}
	tab.evaluate(`document.querySelector("#upstreams").scrollTop = 300, ""`)
	tab.holds("the headers stay in view", `((card) => card.scrollTop > 0 &&
		card.querySelector("thead").getBoundingClientRect().top >= card.getBoundingClientRect().top)(document.querySelector("#upstreams"))`)

	tab.do(chromedp.Focus(chromedp.CSS(upstreamRow("fine27") + " a")))
	p.invoke(`{"tool": "fine27", "arguments": {"status": 401}}`)
	tab.shows("#upstreams tbody tr:first-child", "fine27")
	tab.holds("the focus moves with its row", `document.activeElement.textContent === "fine27"`)

	tab.do(chromedp.EmulateViewport(390, 800))
	tab.lacks("#upstreams", "fine26")
	tab.click("#upstreams .fold")
	tab.shows("#upstreams", "fine26")
	tab.holds("the page scrolls, and no table does", `[...document.querySelectorAll(".card")].every((card) => card.scrollHeight <= card.clientHeight)`)
	tab.holds("causes and buttons are on the screen", `[...document.querySelectorAll("button, td .text")]
		.filter((e) => e.getBoundingClientRect().right > 390).map((e) => e.outerHTML).join() || true`)
}

func TestPanelClearsOneSessionAClick(t *testing.T) {
	p := startProxy(t, "upstreams: {}\n")
	for i := range 4 {
		p.block(fmt.Sprint("chat-", i))
	}
	tab := openPanel(t, p.URL+"/debug")
	tab.shows("#blocked", "chat-0", "chat-2")
	at := func(row int, side string) float64 {
		value, _ := strconv.ParseFloat(tab.evaluate(fmt.Sprintf(`String(document.querySelectorAll("#blocked button")[%d].getBoundingClientRect().%s + 5)`, row, side)), 64)
		return value
	}
	x, first, second := at(0, "left"), at(0, "top"), at(1, "top")
	tab.do(chromedp.Steps(chromedp.MouseClickXY(x, first), chromedp.MouseClickXY(x, second)))
	tab.shows("#blocked tbody tr:first-child", "chat-2")

	// The second half of a double click must not clear the row that has moved up.
	tab.do(chromedp.MouseClickXY(x, first, chromedp.ClickCount(2)))
	p.block("chat-4")
	tab.shows("#blocked", "chat-2", "chat-3", "chat-4")

	tab.do(chromedp.SendKeys(chromedp.CSS("#blocked tbody tr:last-child button"), kb.Enter))
	eventually(t, "the row goes", func() bool { return !strings.Contains(tab.text("#blocked"), "chat-4") })
	tab.holds("the focus stays in its table", `document.activeElement.id === "blocked"`)

	for i := range 120 {
		p.block(fmt.Sprint("many-", i))
	}
	tab.shows("#blocked-note", "Showing the latest 100")
	tab.shows("#summary", "Blocked sessions 100+")
	tab.search("chat-2")
	tab.shows("#found", "chat-2", "blocked")
}

func TestPanelOwnsUpToAFrozenStoreARestartAndAHang(t *testing.T) {
	redis := redistest.Start(t)
	config := "upstreams: {}\nstore: " + redis.URL() + "\n"
	p := startProxy(t, config)
	p.block("chat-1")
	tab := openPanel(t, p.URL+"/debug")
	tab.shows("#blocked", "chat-1")

	redis.Freeze()
	tab.click("#blocked button")
	tab.shows("#toast", "The button did not work", "HTTP 503")
	tab.do(chromedp.EmulateViewport(1280, 300))
	tab.evaluate(`scrollTo(0, 9999), ""`)
	tab.holds("the warning is in sight", `((box) => scrollY > 0 && box.top >= 0 && box.bottom <= innerHeight)(document.querySelector("#toast").getBoundingClientRect())`)
	tab.shows("#banners", "The store is down")
	redis.Thaw()
	eventually(t, "the warning goes", func() bool { return tab.text("#toast") == "" })

	p.block("chat-2")
	p.signal(syscall.SIGSTOP)
	t.Cleanup(func() { p.signal(syscall.SIGCONT) })
	tab.shows("#state", "no answer")
	p.signal(syscall.SIGCONT)
	tab.shows("#state", "live")

	p.stop()
	tab.do(chromedp.Navigate(startProxy(t, config).URL + "/debug"))
	tab.shows("#blocked", "Search for a session to ask the store")
	tab.search("chat-2")
	tab.shows("#found", "chat-2", "blocked")
}

func TestPanelRefusesASignInWithAPage(t *testing.T) {
	p := startProxy(t, "upstreams: {}\nclients: {bot: {key: key-of-the-bot}}\n", "TOOLPROXY_API_KEY=key-of-the-admin")
	if reply := p.do("GET", "/debug", "", "Accept", "text/html"); reply.StatusCode != http.StatusUnauthorized || !strings.Contains(reply.Text, "<h1>") {
		t.Errorf("with no key, HTTP %d: %s", reply.StatusCode, reply.Text)
	}
}
