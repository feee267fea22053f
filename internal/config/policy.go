package config

import (
	"cmp"
	"strings"
	"time"

	"toolproxy/internal/classify"
	"toolproxy/internal/repair"
	"toolproxy/internal/tool"
)

// Policy is how the proxy treats the calls of one tool.
type Policy struct {
	Timeout, Deadline time.Duration
	Retry             Retry
	Repair            repair.Policy
	IdempotencyHeader string
	Errors            []classify.Rule
	MaxResultBytes    int
	Validate          Validation
	// KeepResults is how long the whole of a cut or binary result is kept. Zero is off.
	KeepResults time.Duration
	// RespondWithin is when a running call is answered as pending. Zero is off.
	RespondWithin time.Duration
	// These three are zero unless the tool is a read.
	Cache      Cache
	Fallback   string
	HedgeAfter time.Duration
}

// Validation is what becomes of a call that does not fit its tool's schema.
type Validation string

const (
	Strict Validation = "strict" // it is refused
	Advise Validation = "advise" // it is sent, and a failure adds what the schema found
)

// Retry is how often, and how soon, an attempt is made again.
type Retry struct {
	MaxAttempts         int
	BaseDelay, MaxDelay time.Duration
}

// Cache is how long a result answers repeats, and how long it may stand in for
// a failure. The zero value stores nothing.
type Cache struct{ TTL, Stale time.Duration }

// Breaker is when an upstream's circuits open, and how far apart their probes are.
type Breaker struct {
	FailureThreshold int
	ThresholdSet     bool // the file gives FailureThreshold, so it is exact
	ResetTimeout     time.Duration
}

// Rate is a number of calls in a period. The zero value is no limit.
type Rate struct {
	Calls int
	Per   time.Duration
}

// Policy is inherited by copying. An upstream starts as a copy of the defaults,
// a tool as a copy of its upstream's Defaults, and each then reads its own keys.

func builtInDefaults() *Upstream {
	return &Upstream{
		Breaker:        Breaker{FailureThreshold: 5, ResetTimeout: 500 * time.Millisecond},
		MaxConcurrency: 1024,
		Isolate:        IsolateUser,
		Defaults: &ToolEntry{cacheOff: true, policy: Policy{
			Retry:          Retry{MaxAttempts: 3, BaseDelay: time.Second, MaxDelay: 30 * time.Second},
			Repair:         repair.DefaultPolicy(),
			MaxResultBytes: 100_000,
			Cache:          Cache{Stale: time.Hour},
		}},
	}
}

// readPolicy reads the policy keys of defaults, or of an upstream.
func (u *Upstream) readPolicy(v value) {
	u.MaxConcurrency = v.get("max_concurrency").count(u.MaxConcurrency)
	u.RateLimit = unlessOff(v.get("rate_limit"), u.RateLimit, value.rate)
	u.SharedRateLimit = unlessOff(v.get("shared_rate_limit"), u.SharedRateLimit, value.rate)
	u.ToolSearch = v.get("tool_search").boolean(u.ToolSearch)
	if isolate := v.get("isolate"); isolate.off() {
		u.Isolate = IsolateOff
	} else {
		u.Isolate = oneOf(isolate, u.Isolate, IsolateUser, IsolateSession, IsolateOff)
	}

	breaker := v.get("breaker").checkKeys(breakerKeys)
	u.Breaker.FailureThreshold = breaker.get("failure_threshold").count(u.Breaker.FailureThreshold)
	u.Breaker.ResetTimeout = breaker.get("reset_timeout").duration(u.Breaker.ResetTimeout)
	u.Breaker.ThresholdSet = u.Breaker.ThresholdSet || breaker.Has("failure_threshold")

	u.Defaults.Unlisted = u.ToolSearch
	u.Defaults.readPolicy(v)
}

// readPolicy reads the policy keys that may stand at any level.
func (e *ToolEntry) readPolicy(v value) {
	e.Effect = oneOf(v.get("effect"), e.Effect, tool.Read, tool.Idempotent, tool.Write)
	p := &e.policy
	p.Timeout = v.get("timeout").duration(p.Timeout)
	p.Deadline = v.get("deadline").duration(p.Deadline)
	p.MaxResultBytes = v.get("max_result_bytes").smallBytes(p.MaxResultBytes)
	p.IdempotencyHeader = unlessOff(v.get("idempotency_header"), p.IdempotencyHeader, value.headerName)
	p.Fallback = unlessOff(v.get("fallback"), p.Fallback, value.fallback)
	p.HedgeAfter = unlessOff(v.get("hedge_after"), p.HedgeAfter, value.duration)
	p.KeepResults = unlessOff(v.get("keep_results"), p.KeepResults, value.duration)
	p.RespondWithin = unlessOff(v.get("respond_within"), p.RespondWithin, value.duration)
	p.Validate = oneOf(v.get("validate"), p.Validate, Strict, Advise)
	p.Retry.read(v.get("retry"))
	e.readRepair(v.get("repair"))

	cache := v.get("cache")
	readSwitch(cache, &e.cacheOff, cacheKeys, "{ttl: 30s, stale: 1h}")
	p.Cache.TTL = cache.get("ttl").durationOrZero(p.Cache.TTL)
	p.Cache.Stale = cache.get("stale").durationOrZero(p.Cache.Stale)
	if rules := v.get("errors"); rules.given() {
		p.Errors = readRules(rules)
	}
}

// unlessOff reads a key whose inherited value `off` takes away.
func unlessOff[T any](v value, above T, read func(value, T) T) (none T) {
	if v.off() {
		return none
	}
	return read(v, above)
}

func (r *Retry) read(v value) {
	switch {
	case v.off():
		r.MaxAttempts = 1
	case v.isScalar():
		v.expected("off, or a map such as {max_attempts: 3}")
	default:
		v.checkKeys(retryKeys)
		r.MaxAttempts = v.get("max_attempts").count(r.MaxAttempts)
		r.BaseDelay = v.get("base_delay").durationOrZero(r.BaseDelay)
		r.MaxDelay = v.get("max_delay").durationOrZero(r.MaxDelay)
	}
}

// readSwitch reads a key that is off, on or a map, which also means on.
func readSwitch(v value, off *bool, keys section, example string) {
	switch {
	case v.on(), v.off():
		*off = v.off()
	case v.Is(mapping):
		*off = false
		v.checkKeys(keys)
	case v.given():
		v.expected("off, on, or a map such as " + example)
	}
}

func (e *ToolEntry) readRepair(v value) {
	readSwitch(v, &e.repairOff, repairKeys, "{max_retries: 3}")
	p := &e.policy.Repair
	if limit := v.get("max_retries"); limit.says("0") {
		limit.fail("1 aborts on the first failure, and is the least; for no limit, write repair: off")
	} else {
		p.MaxRetries = limit.count(p.MaxRetries)
	}
	p.Mode = oneOf(v.get("mode"), p.Mode, repair.Refuse, repair.Advise)
	p.Cooldown = v.get("cooldown").duration(p.Cooldown)
	if note, ok := v.get("note").scalar(); ok {
		v.get("note").check(repair.CheckNote(note))
		p.Note = note
	}
	if ignore := v.get("ignore"); ignore.given() {
		p.Ignore = ignore.texts()
	}
}

func readRules(v value) (rules []classify.Rule) {
	for _, item := range v.items() {
		item.checkKeys(ruleKeys)
		when, hasWhen := item.require("when").scalar()
		typ, hasType := item.require("type").scalar()
		if hasWhen && hasType {
			rule, err := classify.NewRule(when, strings.ToLower(typ))
			item.check(err)
			rules = append(rules, rule)
		}
	}
	return rules
}

func (e *ToolEntry) repairPolicy() repair.Policy {
	policy := e.policy.Repair
	if e.repairOff {
		policy.MaxRetries = 0
	}
	return policy
}

// Policy returns the policy of the tool that the entry applies to.
func (e *ToolEntry) Policy(t tool.Tool) Policy {
	policy := e.policy
	policy.Repair = e.repairPolicy()
	policy.Timeout = cmp.Or(policy.Timeout, time.Minute)
	if policy.Deadline == 0 {
		attempts := min(time.Duration(policy.Retry.MaxAttempts), longest/policy.Timeout)
		policy.Deadline = policy.Timeout*attempts + 15*time.Second
	}
	if e.cacheOff {
		policy.Cache = Cache{}
	}
	if policy.Fallback == t.Name {
		policy.Fallback = ""
	}
	if t.Effect != tool.Read {
		policy.Cache, policy.Fallback, policy.HedgeAfter = Cache{}, "", 0
	}
	return policy
}
