package catalog

import (
	"cmp"
	"net/http"

	"toolproxy/internal/arguments"
	"toolproxy/internal/config"
	"toolproxy/internal/jsontree"
	"toolproxy/internal/result"
	"toolproxy/internal/route"
	"toolproxy/internal/tool"
)

// Tool is all that the proxy needs to run one tool.
type Tool struct {
	// Tool is what a model sees. Its schema leaves the fixed arguments out, and
	// requires none that has a default.
	tool.Tool
	// AssumedWrite marks a tool whose Effect is Write only because nobody has
	// said what it is: an MCP tool with no hints, and no effect in the config.
	AssumedWrite bool

	RemoteName string       // an imported tool's name at its source
	Route      *route.Route // nil for an MCP tool
	Header     http.Header  // sent beside the upstream's, and in place of those of the same name
	// Schema checks a model's arguments with the defaults, before the fixed ones
	// are added. It is nil when there is nothing to check.
	Schema                           *arguments.Schema
	DefaultArguments, FixedArguments *jsontree.Value // objects, or nil
	Select                           *result.Selector
	ResultHeaders                    []string
	// PromisesJSON says that, by the tool's document, a good reply is never an HTML page.
	PromisesJSON bool
	Confirm      *config.Confirm
	// Unlisted keeps the tool out of the lists that models see. A search finds it.
	Unlisted bool
	config.Policy
	// Fingerprint is a hash of what shapes the tool's results, for cache keys.
	Fingerprint string

	entry *config.ToolEntry
}

// Findings is what building tools brings to light.
type Findings struct{ Mistakes, Warnings config.Mistakes }

func (f *Findings) add(more Findings) {
	f.Mistakes, f.Warnings = append(f.Mistakes, more.Mistakes...), append(f.Warnings, more.Warnings...)
}

func (f *Findings) fail(at config.Origin, format string, args ...any) {
	f.Mistakes = append(f.Mistakes, at.Mistake(format, args...))
}

func (f *Findings) warn(at config.Origin, format string, args ...any) {
	f.Warnings = append(f.Warnings, at.Mistake(format, args...))
}

// build applies an entry of the config to a tool as its source describes it.
func build(t Tool, e *config.ToolEntry) (*Tool, Findings) {
	var found Findings
	t.entry, t.Header, t.Select, t.ResultHeaders, t.Unlisted = e, e.Header, e.Select, e.ResultHeaders, e.Unlisted
	t.Confirm = e.Confirm
	if e.Confirm != nil {
		t.AssumedWrite = false
	}
	if e.Effect != "" {
		t.Effect, t.AssumedWrite = e.Effect, false
	}
	if e.Description != nil {
		t.Description = *e.Description
	}
	t.Policy = e.Policy(t.Tool)
	if t.Route == nil && e.InputSchema == nil {
		t.Validate = cmp.Or(t.Validate, config.Advise) // MCP servers often publish schemas stricter than their code
	}
	t.Validate = cmp.Or(t.Validate, config.Strict)
	if t.Route != nil && len(e.KeepSlashes) > 0 {
		if r, err := t.Route.WithSlashes(e.KeepSlashes); err != nil {
			found.fail(e.At("keep_slashes"), "%v", err)
		} else {
			t.Route = r
		}
	}
	found.add(t.shapeInput())
	if t.Validate == config.Advise {
		t.Schema = t.Schema.Advisory()
	}
	t.Fingerprint = t.fingerprint()
	return &t, found
}

func (t *Tool) fingerprint() string {
	var request route.Spec
	if t.Route != nil {
		request = t.Route.Spec
	}
	var rules []string
	for _, rule := range t.Errors {
		rules = append(rules, rule.When, string(rule.Type))
	}
	parts := []any{request, t.RemoteName, string(t.DefaultArguments.JSON()), string(t.FixedArguments.JSON()), t.entry.SelectText, t.ResultHeaders, rules, t.MaxResultBytes}
	// Cached results are stored under this hash, so an unused key must not change it.
	if len(t.Header) > 0 {
		parts = append(parts, t.Header)
	}
	return config.Hash(parts...)
}
