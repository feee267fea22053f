package config

import (
	"cmp"
	"net/http"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/result"
	"toolproxy/internal/route"
	"toolproxy/internal/tool"
)

// ToolEntry is one entry under tools: a hand-written tool, or the changes to an
// imported one. Package catalog makes the tool of it.
type ToolEntry struct {
	Name        string
	Route       *route.Route // nil unless the tool is hand-written
	Effect      tool.Effect  // empty leaves it to an imported tool's source
	Description *string      // nil keeps the source's
	// These three are objects, or nil. YAML aliases share them, so they are read-only.
	InputSchema, DefaultArguments, FixedArguments *jsontree.Value
	// HiddenDefaults names the defaults from outside the file, which no model may be shown.
	HiddenDefaults []string
	Header         http.Header
	KeepSlashes    []string
	Select         *result.Selector
	SelectText     string
	ResultHeaders  []string
	Confirm        *Confirm
	Unlisted       bool
	Origin         Origin

	keys map[string]Origin // the entry's own
	// A zero Timeout or Deadline means that no level has set it.
	policy Policy
	// What is off keeps its settings, for a lower level that turns it on.
	repairOff, cacheOff bool
}

// readToolEntry starts from base, which holds what the upstream says of all its tools.
func readToolEntry(name string, v value, base *ToolEntry) *ToolEntry {
	v.checkKeys(toolKeys)
	e := *base
	e.Name, e.Origin, e.keys = name, v.origin, map[string]Origin{}
	e.readPolicy(v)
	for key, member := range v.entries() {
		e.keys[key] = member.origin
	}
	if description := v.get("description"); description.given() && !description.Is(null) {
		e.Description = new(description.textOrEmpty())
	}
	e.Unlisted = !v.get("listed").boolean(!e.Unlisted)
	if v.get("fallback").given() && e.policy.Fallback == name {
		v.get("fallback").fail("a tool cannot be its own fallback")
	}
	if headers := v.get("headers"); headers.given() {
		e.Header = readHeaders(headers)
	}
	e.KeepSlashes = v.get("keep_slashes").texts()
	e.Confirm = readConfirm(v.get("confirm"))
	e.readArguments(v)
	e.readResultKeys(v)
	return &e
}

func (e *ToolEntry) readArguments(v value) {
	e.InputSchema = v.get("input_schema").object()
	defaults := v.get("default_arguments")
	e.DefaultArguments, e.FixedArguments = readPresets(defaults), readPresets(v.get("fixed_arguments"))
	for _, name := range e.DefaultArguments.Names() {
		if defaults.get(name).hasOutsideText() {
			e.HiddenDefaults = append(e.HiddenDefaults, name)
		}
	}
	defaults.forbid("it is under fixed_arguments too; keep one", e.FixedArguments.Names()...)
}

func readPresets(v value) *jsontree.Value {
	if presets := v.noteSecrets().object(); presets.Len() > 0 {
		return presets
	}
	return nil
}

// readResultKeys reads the keys that may stand on a tool or on its upstream.
func (e *ToolEntry) readResultKeys(v value) {
	if text, ok := v.get("select").scalar(); ok {
		selector, err := result.CompileSelector(text)
		v.get("select").check(err)
		e.Select, e.SelectText = selector, text
	}
	if names := v.get("result_headers"); names.given() {
		e.ResultHeaders = nil
		for _, item := range names.items() {
			e.ResultHeaders = append(e.ResultHeaders, item.headerName(""))
		}
	}
}

// States reports whether the entry itself has a key, rather than inheriting it.
func (e *ToolEntry) States(key string) bool { return e.keys[key] != Origin{} }

// At is where one of the entry's keys stands, or else the entry.
func (e *ToolEntry) At(key string) Origin { return cmp.Or(e.keys[key], e.Origin) }

// CheckEffect returns a mistake for each of the entry's own keys that is not for a
// tool with this effect. Such a key is no mistake when inherited: it does not apply.
func (e *ToolEntry) CheckEffect(effect tool.Effect) (mistakes Mistakes) {
	if effect == "" {
		return nil
	}
	if e.Confirm != nil && effect != tool.Write {
		mistakes = append(mistakes, e.At("confirm").Mistake("only a write can have confirm, and this tool's effect is %s, so it is simply sent again", effect))
	}
	onlyForReads := func(key string, on bool) {
		if on && e.States(key) && effect != tool.Read {
			mistakes = append(mistakes, e.At(key).Mistake("only a read tool can have %s, and this tool's effect is %s; if it changes nothing, write effect: read", key, effect))
		}
	}
	onlyForReads("cache", !e.cacheOff)
	onlyForReads("fallback", e.policy.Fallback != "")
	onlyForReads("hedge_after", e.policy.HedgeAfter > 0)
	return mistakes
}
