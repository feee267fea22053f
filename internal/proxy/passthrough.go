package proxy

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"maps"
	"mime"
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/buffer"
	"toolproxy/internal/catalog"
	"toolproxy/internal/classify"
	"toolproxy/internal/config"
	"toolproxy/internal/route"
	"toolproxy/internal/telemetry"
	"toolproxy/internal/tool"
)

// findRoute is findTool's lookup for a request that is passed through.
func (p *Proxy) findRoute(c *call) *tool.Failure {
	c.telemetry.Label = telemetry.PassedRequests
	for {
		c.catalog = p.catalog.Load()
		found, failure := c.catalog.entryFor(c.HTTP, c.Client)
		if failure != nil {
			c.Tool = "http:" + c.HTTP.Upstream
			c.Arguments = c.identity(false)
			return failure
		}
		// If it cannot be held, a reload has just closed it, and there is a newer catalog.
		if found.upstream.hold() {
			found.Tool = asPassed(*found.Tool, c.HTTP)
			c.Tool, c.entry = found.Name, &found
			c.Arguments = c.identity(found.Cache != config.Cache{})
			if found.Route != nil {
				c.telemetry.Label = found.Name
			}
			c.setDeadline()
			return nil
		}
	}
}

func (cat *snapshot) entryFor(r *tool.HTTPRequest, client *tool.Client) (entry, *tool.Failure) {
	at := slices.IndexFunc(cat.config.Upstreams, func(u *config.Upstream) bool { return u.Name == r.Upstream && u.Passthrough })
	if at < 0 {
		return entry{}, tool.Invalid("there is no such upstream with passthrough: on")
	}
	notYet := &tool.Failure{Type: tool.Transient, Delivery: tool.Unsent, Cause: "the upstream's OpenAPI document, which says what is allowed, has not come yet"}
	served := cat.config.Passthrough(at)
	if served.Routes == nil {
		return entry{}, notYet
	}
	switch name, failure := served.Routes.Find(r, client); {
	case failure != nil:
		return entry{}, failure
	case name == "":
		return entry{Tool: served.Others[route.EffectOf(r.Method)], upstream: cat.upstreams[at], load: &cat.upstreams[at].passedLoad}, nil
	case cat.tools[name] == nil || cat.tools[name].Upstream != r.Upstream:
		return entry{}, notYet
	default:
		return *cat.tools[name], nil
	}
}

// asPassed leaves out of a tool what works on arguments, or would give another reply than the upstream's.
func asPassed(t catalog.Tool, r *tool.HTTPRequest) *catalog.Tool {
	t.Schema, t.DefaultArguments, t.FixedArguments = nil, nil, nil
	t.Select, t.Fallback, t.KeepResults, t.RespondWithin = nil, "", 0, 0
	if r.Rest != nil {
		t.Retry.MaxAttempts, t.HedgeAfter, t.Cache = 1, 0, config.Cache{}
	}
	return &t
}

// endAfterStream records a call whose reply is a stream once that is over, since
// it may still break off. A caller that stops reading does not make it a failure.
func (c *call) endAfterStream(o tool.Outcome) {
	reply, caller := o.HTTP, c.HTTP.Caller
	if o.Status != tool.OK || reply.Stream == nil { // it has failed already, or it is a replay
		c.telemetry.End(&o, c.rule)
		return
	}
	var once sync.Once
	succeed := func() { once.Do(func() { c.telemetry.End(&o, c.rule) }) }
	context.AfterFunc(caller, succeed)
	reply.Stream = &buffer.Watched{Reader: reply.Stream, After: func(err error) {
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a cut-off body
			succeed()
		} else if err != nil && caller.Err() == nil {
			once.Do(func() { c.endBrokenStream(&o, classify.Network(err, true)) })
		}
	}}
}

func (c *call) endBrokenStream(began *tool.Outcome, failure *tool.Failure) {
	failure.Status, failure.Cause = began.HTTP.Status, "the stream broke off: "+failure.Cause
	o := tool.Failed(failure)
	o.ID, o.Tool, o.Attempts = began.ID, began.Tool, began.Attempts
	if c.isWrite() {
		o.Executed, o.Action = tool.WasExecuted, tool.Verify
	}
	o.Explain()
	c.telemetry.End(&o, failure.Rule)
}

// identity stands for the arguments of a passed request, wherever calls are compared.
func (c *call) identity(cached bool) []byte {
	if c.Session == "" && c.IdempotencyKey == "" && !cached {
		return nil
	}
	r := c.HTTP
	head := strconv.AppendInt(make([]byte, 0, 256), r.Length, 10)
	add := func(texts ...string) { // none of these can hold a line break
		for _, text := range texts {
			head = append(append(head, '\n'), text...)
		}
	}
	add(r.Method, r.Path, r.Query)
	// An SDK changes some headers with each try, so only the cache, where a miss is harmless, goes by them all.
	names := []string{"Accept", "If-Match", "Range", "Content-Range", "X-Amz-Target"}
	if cached && c.IdempotencyKey == "" {
		names = slices.DeleteFunc(slices.Sorted(maps.Keys(r.Header)), func(name string) bool { return name == "Traceparent" })
		add(r.Base)
	}
	for _, name := range names {
		for _, value := range r.Header[name] {
			add(name, value)
		}
	}
	if r.Rest != nil && c.IdempotencyKey == "" {
		add(c.id) // most of it is unseen, so it is not taken for a repeat
	}
	ofHead, ofBody := sha256.Sum256(head), sha256.Sum256(comparableBody(r))
	return hex.AppendEncode(nil, append(ofHead[:], ofBody[:]...))
}

// comparableBody leaves out what differs between two sendings of one body: a
// form's random boundary, and the order and spacing of JSON.
func comparableBody(r *tool.HTTPRequest) []byte {
	if len(r.Body) == 0 {
		return nil
	}
	if _, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); parameters["boundary"] != "" {
		return bytes.ReplaceAll(r.Body, []byte(parameters["boundary"]), nil)
	}
	if value := jsontext.Value(r.Body); value.Kind() == '{' {
		if value = value.Clone(); value.Format(jsontext.ReorderRawObjects(true)) == nil {
			return value
		}
	}
	return r.Body
}
