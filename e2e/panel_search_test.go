//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/chromedp"

	"toolproxy/internal/tool"
)

func TestPanelFindsAFaultAndKeepsItsView(t *testing.T) {
	t.Parallel()
	p := startProxy(t, `
clients: {web: {key: key-of-the-web}, cron: {key: key-of-the-cron}}
upstreams:
  api: {url: "`+startAPI(t, failOnRequest).URL+`", retry: off, tools: {search: {path: /}, repo: {path: "/repos/{owner}"}}}
`, "TOOLPROXY_API_KEY=key-of-the-admin")
	web, cron := p.as("key-of-the-web"), p.as("key-of-the-cron")
	var fourth string
	for i := range 70 {
		if i == 3 {
			fourth = web.invoke(`{"tool": "search", "arguments": {"status": 500}, "session": "main"}`).ID
		} else {
			web.invoke(fmt.Sprintf(`{"tool": "search", "arguments": {"page": %d}, "session": "main"}`, i))
		}
	}
	cronsCall := cron.invoke(`{"tool": "search", "session": "main"}`).ID
	lacking := web.invoke(`{"tool": "repo"}`, tool.UserHeader, "ada").ID
	for range 3 {
		web.post("/v1/repair/report", `{"tool": "bash", "session": "main", "error": "failed"}`, tool.UserHeader, "ada")
	}
	tab := openPanel(t, strings.Replace(p.URL, "//", "//anyone:key-of-the-admin@", 1)+"/debug")

	tab.search(lacking)
	tab.shows("#found", "It was not sent", "owner")
	tab.search("ada")
	tab.shows("#found", "Client web, user ada: 4 calls, 4 failed", lacking)

	tab.search("main")
	tab.shows(`#found [data-key='{"client":"web"}']`, "Client web: 70 calls, 1 failed")
	tab.shows(`#found [data-key='{"client":"web"}'] tbody tr:first-child`, fourth, "HTTP 500")
	tab.shows(`#found [data-key='{"client":"cron"}']`, "Client cron: 1 call, 0 failed", cronsCall)

	tab.click(`#found a[href="#` + fourth + `"]`)
	tab.shows("#found", fourth, "Tried api")
	address := tab.evaluate("location.href")
	tab.do(chromedp.Reload())
	tab.shows("#found", fourth, "Tried api")
	tab.evaluate(`history.back(), ""`)
	tab.shows("#found", "70 calls")
	tab.click("#found button[data-path]")
	tab.shows("#blocked", "No session is blocked")
	tab.do(chromedp.Navigate("about:blank"))
	tab.do(chromedp.Navigate(address))
	tab.shows("#found", fourth, "Tried api")
}

func TestPanelAsksAgainForAKeyThatIsNotAnAdmins(t *testing.T) {
	t.Parallel()
	p := startProxy(t, "upstreams: {}\nclients: {bot: {key: key-of-the-bot}}\n", "TOOLPROXY_API_KEY=key-of-the-admin")
	tab := openPage(t, "about:blank")
	requests, passwordBoxes := chromedp.Events(tab.ctx, fetch.RequestPaused), chromedp.Events(tab.ctx, fetch.AuthRequired)
	go func() {
		for request, err := range requests {
			if err == nil {
				chromedp.Call(tab.ctx, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: request.RequestID})
			}
		}
	}()
	go func() {
		key := "key-of-the-bot"
		for box, err := range passwordBoxes {
			if err == nil {
				answer := &fetch.AuthChallengeResponse{Response: fetch.AuthChallengeResponseResponseProvideCredentials, Username: "me", Password: key}
				chromedp.Call(tab.ctx, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: box.RequestID, AuthChallengeResponse: answer})
				key = "key-of-the-admin"
			}
		}
	}()
	if _, err := chromedp.Call(tab.ctx, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true)}); err != nil {
		t.Fatal(err)
	}
	tab.do(chromedp.Navigate(p.URL + "/debug"))
	tab.shows("#state", "live")
}
