package config

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"toolproxy/internal/route"
	"toolproxy/internal/tool"
)

const effectChoice = `a %s tool must state its effect, which decides whether a failed call is sent again: ` +
	`"effect: read" if it changes nothing (a search), "effect: idempotent" if a second run changes nothing more, ` +
	`or "effect: write" if a second run would do it twice (an order, an email)`

func (u *Upstream) readHandWritten(v value) {
	v.forbid("it is for the tools that openapi or mcp imports", "include", "exclude", "prefix")
	tools := v.get("tools")
	if !tools.given() && u.Passthrough {
		return
	} else if !tools.given() {
		v.fail("it has no tools; give it tools, openapi, mcp or passthrough")
	}
	u.Faulty = !tools.Is(mapping)
	for name, entry := range tools.named() {
		u.Tools = append(u.Tools, u.readHandWrittenTool(name, entry))
	}
}

func (u *Upstream) readHandWrittenTool(name string, v value) *ToolEntry {
	if !toolName.MatchString(name) {
		v.fail("a tool's name has up to 64 letters, digits, _ and -, and starts with a letter or _; %q would do", FitName(name))
	}
	e := readToolEntry(name, v, u.Defaults)
	method := oneOf(v.get("method"), http.MethodGet,
		http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions)
	// A search and a payment are both POSTs, so either guess would be wrong for someone.
	if usual := route.EffectOf(method); usual != tool.Write {
		e.Effect = cmp.Or(e.Effect, usual)
	} else if e.Effect == "" && !e.States("effect") {
		v.fail(effectChoice, method)
	}
	var err error
	e.Route, err = route.Handwritten{
		Method:          method,
		Path:            readPath(v),
		Body:            oneOf(v.get("body"), route.NoBody, route.JSONBody, route.FormBody, route.MultipartBody, route.TextBody, route.BinaryBody),
		BodyArgument:    v.get("body_argument").textOrEmpty(),
		QueryArguments:  v.get("query_arguments").texts(),
		HeaderArguments: v.get("header_arguments").texts(),
		FileArguments:   v.get("file_arguments").texts(),
	}.Compile()
	v.check(err)
	return e
}

func readPath(entry value) string {
	v := entry.get("path")
	if !v.given() && entry.Is(mapping, null) {
		entry.fail(`path is missing; to call the upstream's url itself, write path: ""`)
	}
	if v.Is(mapping) {
		v.fail(`a path that starts with { needs quotes, or a slash before it: "/{name}"`)
		return ""
	}
	path := strings.TrimSpace(v.textOrEmpty())
	if isHTTP(path) {
		v.fail("a path follows the upstream's url, so it has no scheme or host of its own")
		return ""
	}
	if path != "" && path[0] != '/' && path[0] != '?' {
		path = "/" + path
	}
	if v.isScalar() {
		segments, query, _ := strings.Cut(path, "?")
		v.noteURLSecrets(&url.URL{Path: segments, RawQuery: query})
	}
	return path
}
