package demo

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"toolproxy/internal/clock"
	"toolproxy/internal/tool"
)

// Tour calls the demo's API through a proxy, and tells what comes back.
type Tour struct {
	ProxyURL string
	Key      string // empty if the proxy has none
	Out      io.Writer

	// The first error cancels ctx. After that nothing is sent or printed.
	ctx   context.Context
	abort context.CancelCauseFunc
}

// Run takes the tour. It fails if the proxy does not do what the tour says.
func (t *Tour) Run(ctx context.Context) error {
	t.ctx, t.abort = context.WithCancelCause(ctx)
	defer t.abort(nil)

	t.say("\n1. The API fails twice. The proxy retries, and the agent never knows.")
	t.search("flaky", "", success)

	t.say("\n2. A failure comes back with a type, an action, and words for the model.")
	t.search("slow", "", tool.Transient)
	t.search("down", "", tool.Server)
	t.search("busy", "", tool.RateLimit)
	t.search("revoked", "", tool.Auth)

	t.say("\n3. Three failed calls in a row open the breaker, and the API is left in peace.")
	for range 3 {
		t.search("down", "", tool.Server)
	}
	t.showBreaker()
	if refused := t.search("weather", "", tool.CircuitOpen); refused.RetryAfter != nil {
		t.say("\n4. After the wait one call probes. It works, so the breaker closes.")
		clock.Sleep(t.ctx, time.Duration(*refused.RetryAfter*float64(time.Second)))
	}
	t.search("weather", "", success)
	t.showBreaker()

	t.say("\n5. A model repeats a failing call. The third failure aborts; then it is not run.")
	for _, want := range []tool.Type{tool.InvalidRequest, tool.InvalidRequest, tool.InvalidRequest, tool.Blocked} {
		t.search("(", "tour", want)
	}

	t.say("\n6. A blip: the library answers only 503 for a second. Calls wait, and none fails.")
	t.rideOutRestart()

	t.say("\n7. A result is too large. The model reads on, and the API is asked only once.")
	t.readAllBooks()
	return context.Cause(t.ctx)
}

func (t *Tour) say(format string, args ...any) {
	if t.ctx.Err() == nil {
		fmt.Fprintf(t.Out, format+"\n", args...)
	}
}

// search makes one call and prints its outcome.
func (t *Tour) search(query, session string, want tool.Type) tool.Outcome {
	o := t.invoke(call{"search", map[string]string{"query": query}, session}, want)
	if want == success {
		t.say("   search %-10q ok, attempts: %d\n      %s", query, o.Attempts, o.Result)
	} else {
		t.say("   search %-10q %s, attempts: %d, action: %s\n      %s", query, o.Type, o.Attempts, o.Action, o.Message)
	}
	if o.UserMessage != "" {
		t.say("      For the user: %s", o.UserMessage)
	}
	return o
}

func (t *Tour) showBreaker() {
	var reply struct {
		Upstreams []struct {
			Name    string `json:"name"`
			Breaker struct {
				State string `json:"state"`
			} `json:"breaker"`
		} `json:"upstreams"`
	}
	t.check(t.request(http.MethodGet, "/v1/upstreams", nil, &reply))
	for _, upstream := range reply.Upstreams {
		if upstream.Name == "demo" {
			t.say("   The breaker is %s.", upstream.Breaker.State)
		}
	}
}

// rideOutRestart spreads calls over a restart of the library.
func (t *Tour) rideOutRestart() {
	const calls = 20
	t.invoke(call{Tool: "restart_library"}, success)
	var running sync.WaitGroup
	start := time.Now()
	for range calls {
		running.Go(func() { t.invoke(call{Tool: "count_books"}, success) })
		clock.Sleep(t.ctx, restartTime/calls)
	}
	running.Wait()
	t.say("   count_books, %d calls in that second: all ok, %.1f s after it began", calls, time.Since(start).Seconds())
}

// readAllBooks follows each notice of a cut result, as a model would.
func (t *Tour) readAllBooks() {
	read := 0
	for next := (call{Tool: "list_books"}); ; {
		o := t.invoke(next, success)
		var books []book
		t.check(json.Unmarshal(o.Result, &books))
		for _, b := range books {
			if read++; b.Number != read {
				t.abort(fmt.Errorf("the tour expected book %d here", read))
			}
		}
		t.say("   %s ok, %d books", next.Tool, len(books))
		if o.Next == nil {
			break
		}
		t.say("      %s", o.Notice)
		next = call{Tool: "toolproxy_result", Arguments: o.Next}
	}
	if read != bookCount {
		t.abort(fmt.Errorf("the tour expected %d books, not %d", bookCount, read))
	}
	t.say("   That is all %d books, each once.", read)
}

// Invite prints what to try next.
func (t *Tour) Invite() {
	curl := "curl -s"
	if t.Key != "" {
		curl += ` -H "Authorization: Bearer $TOOLPROXY_API_KEY"`
	}
	fmt.Fprintf(t.Out, `
Your turn. Try the queries flaky, slow, down, busy and revoked, or any other:

  %[1]s %[2]s/v1/invoke -d '{"tool": "search", "arguments": {"query": "flaky"}, "session": "me"}'
  %[1]s %[2]s/v1/tools
  %[1]s %[2]s/metrics

Watch it live at %[2]s/debug

Still serving. Ctrl-C stops it.
`, curl, t.ProxyURL)
}

// success is the Type of an outcome that is no failure.
const success tool.Type = ""

// call is the body of POST /v1/invoke.
type call struct {
	Tool      string `json:"tool"`
	Arguments any    `json:"arguments,omitzero"`
	Session   string `json:"session,omitzero"`
}

// invoke makes a call, and ends the tour unless its outcome has the wanted type.
func (t *Tour) invoke(c call, want tool.Type) (o tool.Outcome) {
	body, err := json.Marshal(c)
	t.check(err)
	t.check(t.request(http.MethodPost, "/v1/invoke", body, &o))
	if o.Type != want || want == success && o.Status != tool.OK {
		t.abort(fmt.Errorf("the tour expected %s from %s, and got: %s", cmp.Or(want, "a success"), c.Tool, cmp.Or(o.Message, "a success")))
	}
	return o
}

var client = http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}

func (t *Tour) request(method, path string, body []byte, reply any) error {
	r, err := http.NewRequestWithContext(t.ctx, method, t.ProxyURL+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	r.Header.Set("Authorization", "Bearer "+t.Key)
	response, err := client.Do(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.UnmarshalRead(response.Body, reply)
}

func (t *Tour) check(err error) {
	if err != nil {
		t.abort(err)
	}
}
