package main

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"toolproxy/internal/catalog"
	"toolproxy/internal/catalog/search"
	"toolproxy/internal/config"
	"toolproxy/internal/redact"
	"toolproxy/internal/repair"
	"toolproxy/internal/tool"
)

// listing is what check prints. It calls each setting by its config key.
type listing struct {
	text     bytes.Buffer
	redactor *redact.Redactor
}

// line adds a line, masked and with no control characters, since a path or a
// warning can hold a credential or an upstream's own text.
func (l *listing) line(format string, args ...any) {
	l.text.WriteString(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, l.redactor.String(fmt.Sprintf(format, args...))) + "\n")
}

func (l *listing) config(path string, cfg *config.Config, tools []*catalog.Tool, warnings []string) {
	store := "memory"
	if cfg.Store.URL != "" {
		store = "redis"
	} else if cfg.StoreFile.Path != "" {
		store = "file"
	}
	l.line("listen=%s store=%s", cfg.Listen, store)
	for _, client := range cfg.Clients {
		tools := "all"
		if client.Tools != nil {
			tools = fmt.Sprint(client.Tools)
		}
		l.line("client %s  tools=%s admin=%t", client.Name, tools, client.Admin)
	}
	for _, u := range cfg.Upstreams {
		l.line("")
		l.upstream(u)
		for _, t := range tools {
			if t.Upstream == u.Name {
				l.tool(t)
			}
		}
	}
	l.line("")
	for _, name := range cfg.LocalTools {
		policy, _ := cfg.LocalPolicy(name)
		l.line("local tool %s  %s", name, repairText(*policy))
	}
	warnings = append(warnings, l.listSizes(cfg, tools)...)
	for _, warning := range warnings {
		l.line("warning: %s", warning)
	}
	l.line("%s is valid: %s, %s, %s", path, plural(len(cfg.Upstreams), "upstream"), plural(len(tools), "tool"), plural(len(warnings), "warning"))
}

// listSizes prints how much of a model's request each client's tools take.
func (l *listing) listSizes(cfg *config.Config, tools []*catalog.Tool) (warnings []string) {
	clients := cfg.Clients
	if len(clients) == 0 {
		clients = []config.Client{{Client: tool.Client{Name: "any caller"}}}
	}
	for _, client := range clients {
		size := search.Measure(search.Listed(tools, &client.Client))
		l.line("list for %s: %s, about %s", client.Name, plural(size.Tools, "tool"), plural(size.Tokens, "token"))
		if warning := size.Warning(); warning != "" {
			warnings = append(warnings, fmt.Sprintf("for %s, %s", client.Name, warning))
		}
	}
	return warnings
}

func (l *listing) upstream(u *config.Upstream) {
	var address string
	if u.URL != nil {
		address = u.URL.Scheme + "://" + u.URL.Host + u.URL.EscapedPath() // no user and no query
	}
	if u.MCP != nil {
		address = "mcp " + cmp.Or(address, u.MCP.Command)
	}
	l.line("upstream %s  %s", u.Name, address)
	l.line("  failure_threshold=%d reset_timeout=%s max_concurrency=%d rate_limit=%s%s",
		u.Breaker.FailureThreshold, short(u.Breaker.ResetTimeout), u.MaxConcurrency, rateText(u.RateLimit),
		setting(u.SharedRateLimit.Calls > 0, "shared_rate_limit", rateText(u.SharedRateLimit))+setting(u.ToolSearch, "tool_search", "on"))
}

// setting returns " key=value" for a setting that is listed only while it is in use.
func setting(inUse bool, key, value string) string {
	if !inUse {
		return ""
	}
	return " " + key + "=" + value
}

func rateText(r config.Rate) string {
	if r.Calls == 0 {
		return "off"
	}
	return fmt.Sprintf("%d/%s", r.Calls, short(r.Per))
}

func (l *listing) tool(t *catalog.Tool) {
	source := "mcp " + t.RemoteName
	if t.Route != nil {
		path, _, _ := strings.Cut(t.Route.Path, "?")
		source = t.Route.Method + " " + path
	}
	l.line("  tool %s  %s  effect=%s", t.Name, source, t.Effect)
	l.line("    timeout=%s deadline=%s max_attempts=%d base_delay=%s max_delay=%s",
		short(t.Timeout), short(t.Deadline), t.Retry.MaxAttempts, short(t.Retry.BaseDelay), short(t.Retry.MaxDelay))

	cached := t.Cache != config.Cache{}
	l.line("    %s max_result_bytes=%d%s", repairText(t.Repair), t.MaxResultBytes,
		setting(cached, "cache.ttl", short(t.Cache.TTL))+
			setting(cached, "cache.stale", short(t.Cache.Stale))+
			setting(t.Fallback != "", "fallback", t.Fallback)+
			setting(t.HedgeAfter > 0, "hedge_after", short(t.HedgeAfter))+
			setting(t.IdempotencyHeader != "", "idempotency_header", t.IdempotencyHeader)+
			setting(t.KeepResults > 0, "keep_results", short(t.KeepResults))+
			setting(t.RespondWithin > 0, "respond_within", short(t.RespondWithin))+
			setting(t.Validate == config.Advise, "validate", "advise")+
			setting(t.Unlisted, "listed", "false"))
	for _, rule := range t.Errors {
		l.line("    errors: %s when %s", rule.Type, rule.When)
	}
}

func repairText(p repair.Policy) string {
	if p.MaxRetries == 0 {
		return "repair=off"
	}
	return fmt.Sprintf("max_retries=%d cooldown=%s", p.MaxRetries, short(p.Cooldown)) +
		setting(len(p.Ignore) > 0, "ignore", fmt.Sprint(p.Ignore)) +
		setting(p.Note != repair.DefaultPolicy().Note, "note", strconv.Quote(p.Note))
}

// short writes 1h, not 1h0m0s.
func short(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
