package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// agent is what a model does when a write has not clearly worked.
type agent string

const (
	resends agent = "resends"
	checks  agent = "checks"
	givesUp agent = "gives up"
)

var agents = []agent{resends, checks, givesUp}

// system is what stands between an agent and the upstream.
type system string

const (
	noProxy     system = "No proxy"
	plainClient system = "Three tries"
	inSession   system = "toolproxy, in a session"
	underKey    system = "toolproxy, under a key"
)

var systems = []system{noProxy, plainClient, inSession, underKey}

func (s system) isProxied() bool { return s == inSession || s == underKey }

// write is one thing that an agent wants done once.
type write struct {
	id, upstream string // the latter is its name in the config
	system       system
	fault        fault
	kind         kind
	agent        agent

	arrived bool // these two are the ledger's
	effects int
	known   bool   // in the end, its agent or the proxy knows that it was done
	callID  string // of its first call through the proxy
}

// run acts as the write's agent, which sends it again twice at most.
func (w *write) run(t *trial) {
	patience := time.Minute
	if w.fault == callerGone {
		patience = usualReply / 2
	}
	w.known = w.send(t, patience)
	if w.fault == proxyKilled {
		<-t.restarted
	}
	for range 2 {
		if w.known || w.agent == givesUp {
			return
		}
		w.known = w.agent == checks && w.look(t) || w.send(t, time.Minute)
	}
}

// send reports whether the write clearly worked.
func (w *write) send(t *trial, patience time.Duration) bool {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if w.system.isProxied() {
		return w.invoke(ctx, t, "make").Status == "ok"
	}
	key := "" // as an SDK's is, it is one for the tries of a call, and new for the agent's next call
	if w.kind == keyHeader {
		key = rand.Text()
	}
	for try := 1; ; try++ {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		status, body := request(attempt, http.MethodPost, t.upstreamURL+"/"+w.id, "", key)
		if cancel(); status == http.StatusOK || w.system == noProxy || try == 3 || ctx.Err() != nil {
			return strings.Contains(body, w.id)
		}
		time.Sleep(time.Duration(try) * time.Second)
	}
}

func (w *write) look(t *trial) bool {
	if w.system.isProxied() {
		return strings.Contains(string(w.invoke(context.Background(), t, "list").Result), w.id)
	}
	_, body := request(context.Background(), http.MethodGet, t.upstreamURL+"/"+w.id, "", "")
	return strings.Contains(body, w.id)
}

type reply struct {
	ID     string          `json:"id"`
	Status string          `json:"status"`
	Result json.RawMessage `json:"result"`
}

func (w *write) invoke(ctx context.Context, t *trial, tool string) (r reply) {
	key := ""
	if w.system == underKey && tool == "make" {
		key = w.id
	}
	_, body := request(ctx, http.MethodPost, t.proxyURL+"/v1/invoke", fmt.Sprintf(`{"tool":"%s_%s","arguments":{"id":%q},"session":%[3]q}`, tool, w.upstream, w.id), key)
	if json.Unmarshal([]byte(body), &r) == nil && w.callID == "" {
		w.callID = r.ID
	}
	return r
}

// askProxy learns how a write ended whose agent gave up. A caller that had gone has
// no id, and finds the call in the log.
func (w *write) askProxy(t *trial, log string) {
	for line := range strings.Lines(log) {
		var r reply
		if w.callID == "" && strings.Contains(line, `"session":"`+w.id+`"`) && json.Unmarshal([]byte(line), &r) == nil {
			w.callID = r.ID
		}
	}
	var story reply
	_, body := request(context.Background(), http.MethodGet, t.proxyURL+"/v1/calls/"+w.callID, "", "")
	w.known = json.Unmarshal([]byte(body), &story) == nil && story.Status == "ok"
}

// client uses each connection once, so that net/http resends nothing by itself.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// request returns a status of 0 if no reply came.
func request(ctx context.Context, method, url, body, key string) (status int, text string) {
	r, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return 0, ""
	}
	if r.Header.Set("Content-Type", "application/json"); key != "" {
		r.Header.Set("Idempotency-Key", key)
	}
	response, err := client.Do(r)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body) // what did not come is no success
	return response.StatusCode, string(data)
}
