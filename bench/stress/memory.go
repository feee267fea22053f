package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

const (
	defaultSessions = 100_000
	sessionsTarget  = 256 * megabyte
	// bodiesTarget is for the default limits.max_buffered_bytes of 128 MiB. Each
	// flood below would take more than this if all of it were decoded at once.
	bodiesTarget = 1000 * megabyte

	fullRequest = 4<<20 - 1024
	fullReply   = 16<<20 - 1024
)

const baseConfig = `
upstreams:
  api:
    url: {url}
    tools:
      get: {path: "/{kind}/{size}"}
      pick: {path: "/{kind}/{size}", select: "{note, ids: [.items[:10][].id?]}"}
      put:
        {method: PUT, path: /slow/1000, input_schema: {type: object, properties: {items: {type: array, items: {oneOf: [{type: object}, {type: integer}]}}}}}
`

const mcpConfig = baseConfig + `
  json: {mcp: {url: "{url}/mcp"}, prefix: json_}
  stream: {mcp: {url: "{url}/mcp/stream"}, prefix: stream_}
  child: {mcp: {child}, prefix: child_}
`

// asking returns the arguments that make the upstream send a reply of this kind and size.
func asking(kind string, size int) string { return fmt.Sprintf(`{"kind":%q,"size":%d}`, kind, size) }

func floodSessions(b *bench) error {
	printHeader("Every call opens a new session and fails", "Peak memory", "Target")
	for _, flood := range []struct{ calls, idBytes, errorBytes int }{
		{3 * defaultSessions, 36, 100},
		{defaultSessions * 3 / 2, 256, 4000},
	} {
		p, err := b.start(baseConfig)
		if err != nil {
			return err
		}
		err = repeat(flood.calls, 64, func(i int) error {
			id := fmt.Sprintf("%0*d", flood.idBytes, i)
			return p.expect(invoke("get", asking("refusing", flood.errorBytes), "session", id, "step", id), "retry 1/3")
		})
		peak, peakErr := p.Memory("VmHWM")
		if p.stop(); err != nil || peakErr != nil {
			return cmp.Or(err, peakErr)
		}
		printRow(fmt.Sprintf("%d calls, with ids of %d bytes and errors of %d", flood.calls, flood.idBytes, flood.errorBytes),
			b.judge(megabytes(peak), peak <= sessionsTarget), "≤ "+megabytes(sessionsTarget))
	}
	return nil
}

// floodUsers has each of many users, with a token of their own, read through the
// cache, leave a kept result, fail in a session and write under a key. Each does so once,
// since more would measure the limits on what is stored, and not what a user costs.
func floodUsers(b *bench) error {
	const users = 10_000
	p, err := b.start(`
upstreams:
  api:
    url: {url}
    headers: {Authorization: "token ${header:X-Token}"}
    tools:
      get: {path: "/{kind}/{size}", cache: {ttl: 1h}, keep_results: 1h, max_result_bytes: 500}
      post: {method: POST, path: /records/1000, effect: write}
`)
	if err != nil {
		return err
	}
	err = repeat(users, 64, func(i int) error {
		as := func(r request, want string) error {
			r.user = fmt.Sprint("user-", i)
			return p.expect(r, want)
		}
		return cmp.Or(
			as(invoke("get", asking("records", 1000), "session", "s"), "toolproxy_result"),
			as(invoke("get", asking("refusing", 100), "session", "s"), "retry 1/3"),
			as(invoke("post", "{}", "session", "s", "idempotency_key", "k"), marker))
	})
	peak, peakErr := p.Memory("VmHWM")
	if p.stop(); err != nil || peakErr != nil {
		return cmp.Or(err, peakErr)
	}
	printHeader("Users with their own tokens", "Peak memory", "Target")
	printRow(fmt.Sprintf("%d users, each with a session, a key, and a cached and a kept result", users), b.judge(megabytes(peak), peak <= sessionsTarget), "≤ "+megabytes(sessionsTarget))
	return nil
}

// flood is many copies of a request at once.
type flood struct {
	title   string
	copies  int
	request request
	want    string        // in a reply that is an answer
	pause   time.Duration // before a reply is read
}

func floods() []flood {
	const requests, replies = 256, 200
	return []flood{
		{"4 MiB requests of text", requests, invoke("put", text(fullRequest)), marker, 0},
		{"4 MiB requests of records, validated", requests, invoke("put", records(fullRequest)), marker, 0},
		{"600 KB requests of 300,000 numbers, validated", requests, invoke("put", numbers(600_000)), marker, 0},
		{"16 KB requests of 8,000 numbers", 4000, invoke("put", numbers(16_000)), marker, 0},
		{"4 MiB requests to /v1/tool-calls", requests, batch("put", records(fullRequest), 1), marker, 0},
		{"4 MiB requests to /mcp", requests, overMCP("put", records(fullRequest)), marker, 0},
		{"4 MiB hook payloads of records", requests, hook("s", records(fullRequest)), "hookSpecificOutput", 0},
		{"4 MiB hook payloads of text", requests, hook("s", text(fullRequest)), "hookSpecificOutput", 0},
		{"16 MiB replies", replies, invoke("get", asking("records", fullReply)), marker, 0},
		{"16 MiB replies, gzipped", replies, invoke("get", asking("gzip", fullReply)), marker, 0},
		{"16 MiB replies, with select", replies, invoke("pick", asking("records", fullReply)), marker, 0},
		{"16 MiB replies of 8 million numbers, with select", replies, invoke("pick", asking("numbers", fullReply)), marker, 0},
		{"batches of 100 16 MiB replies", 2, batch("get", asking("records", fullReply), 100), marker, 0},
		{"16 MiB images, to callers that are slow to read", replies, invoke("get", asking("image", fullReply)), `"type":"image"`, 5 * time.Second},
		{"16 MiB images, likewise through /mcp", replies, overMCP("get", asking("image", fullReply)), `"type":"image"`, 5 * time.Second},
		{"16 MiB replies from MCP, as JSON", replies, invoke("json_fetch", asking("text", fullReply)), marker, 0},
		{"16 MiB replies from MCP, as event streams", replies, invoke("stream_fetch", asking("text", fullReply)), marker, 0},
		{"16 MiB replies from an MCP child", replies, invoke("child_fetch", asking("text", fullReply)), marker, 0},
	}
}

func floodBodies(b *bench) error {
	printHeader("At once", "Answered within 10 s", "Peak memory", "Target")
	for _, f := range floods() {
		if !strings.Contains(f.title, os.Getenv("STRESS_ONLY")) {
			continue
		}
		answered, peak, err := f.run(b)
		if err != nil {
			return fmt.Errorf("%s: %w", f.title, err)
		}
		printRow(fmt.Sprint(f.copies, " ", f.title), b.judge(fmt.Sprint(answered), answered > 0),
			b.judge(megabytes(peak), peak <= bodiesTarget), "≤ "+megabytes(bodiesTarget))
	}
	return nil
}

func (f flood) run(b *bench) (answered, peak int64, err error) {
	p, err := b.start("defaults: {timeout: 10s, deadline: 10s}" + mcpConfig)
	if err != nil {
		return 0, 0, err
	}
	defer p.stop()
	var count atomic.Int64
	var over atomic.Bool
	go func() {
		defer over.Store(true)
		_ = repeat(f.copies, f.copies, func(int) error {
			// An error is a refusal too: it can come while the request is still being sent.
			if reply, err := p.send(context.Background(), f.request, f.pause); err == nil && bytes.Contains(reply, []byte(f.want)) {
				count.Add(1)
			}
			return nil
		})
	}()
	for ended := false; !ended; time.Sleep(50 * time.Millisecond) {
		ended = over.Load()
		if peak, err = p.Memory("VmHWM"); err != nil || peak > 2*bodiesTarget {
			_ = p.Cmd.Process.Kill() // before it takes the machine down
			return count.Load(), peak, err
		}
	}
	return count.Load(), peak, p.awaitIdleBuffers()
}

// awaitIdleBuffers fails if a lease of limits.max_buffered_bytes is never given back.
func (p *proxy) awaitIdleBuffers() error {
	return await("giving back the buffers", func() bool {
		held, err := p.metric("toolproxy_buffered_")
		return err == nil && held == 0
	})
}
