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
	ThresholdSet     bool // the file gives it, at any level, so it is no default
	ResetTimeout     time.Duration
}

// Rate is a number of calls in a period. The zero value is no limit.
type Rate struct {
	Calls int
	Per   time.Duration
}

// inherited is the policy at one level: defaults, an upstream or a tool. Zero
// in Timeout, Deadline or effect means that no level so far has set it.
type inherited struct {
	Policy
	effect tool.Effect
	// What is off keeps its settings, for a lower level that turns it on.
	repairOff, cacheOff bool

	breaker         Breaker
	rateLimit       Rate
	sharedRateLimit Rate
	maxConcurrency  int
	toolSearch      bool
	isolate         Isolation
}

func builtInPolicy() inherited {
	return inherited{
		Policy: Policy{
			Retry:          Retry{MaxAttempts: 3, BaseDelay: time.Second, MaxDelay: 30 * time.Second},
			Repair:         repair.DefaultPolicy(),
			MaxResultBytes: 100_000,
			Cache:          Cache{Stale: time.Hour},
		},
		cacheOff:       true,
		breaker:        Breaker{FailureThreshold: 5, ResetTimeout: 500 * time.Millisecond},
		maxConcurrency: 1024,
		isolate:        IsolateUser,
	}
}

// with returns the policy of the level below p, which v describes.
func (p inherited) with(v value) inherited {
	p.Timeout = v.get("timeout").duration(p.Timeout)
	p.Deadline = v.get("deadline").duration(p.Deadline)
	p.effect = oneOf(v.get("effect"), p.effect, tool.Read, tool.Idempotent, tool.Write)
	p.MaxResultBytes = v.get("max_result_bytes").smallBytes(p.MaxResultBytes)
	p.maxConcurrency = v.get("max_concurrency").count(p.maxConcurrency)
	p.IdempotencyHeader = unlessOff(v.get("idempotency_header"), p.IdempotencyHeader, value.headerName)
	p.Fallback = unlessOff(v.get("fallback"), p.Fallback, value.fallback)
	p.HedgeAfter = unlessOff(v.get("hedge_after"), p.HedgeAfter, value.duration)
	p.rateLimit = unlessOff(v.get("rate_limit"), p.rateLimit, value.rate)
	p.sharedRateLimit = unlessOff(v.get("shared_rate_limit"), p.sharedRateLimit, value.rate)
	p.KeepResults = unlessOff(v.get("keep_results"), p.KeepResults, value.duration)
	p.RespondWithin = unlessOff(v.get("respond_within"), p.RespondWithin, value.duration)
	p.Validate = oneOf(v.get("validate"), p.Validate, Strict, Advise)
	if search := v.get("tool_search"); search.given() {
		p.toolSearch = search.boolean()
	}
	p.isolate = readIsolation(v.get("isolate"), p.isolate)
	p.readRetry(v.get("retry"))
	p.readRepair(v.get("repair"))
	p.readCache(v.get("cache"))
	p.readRules(v.get("errors"))

	breaker := v.get("breaker").checkKeys(breakerKeys)
	p.breaker.FailureThreshold = breaker.get("failure_threshold").count(p.breaker.FailureThreshold)
	p.breaker.ResetTimeout = breaker.get("reset_timeout").duration(p.breaker.ResetTimeout)
	p.breaker.ThresholdSet = p.breaker.ThresholdSet || breaker.get("failure_threshold").given()
	return p
}

// unlessOff reads a key whose inherited value `off` takes away.
func unlessOff[T any](v value, above T, read func(value, T) T) (none T) {
	if v.off() {
		return none
	}
	return read(v, above)
}

func (p *inherited) readRetry(v value) {
	if v.off() {
		p.Retry.MaxAttempts = 1
		return
	}
	if v.isScalar() {
		v.expected("off, or a map such as {max_attempts: 3}")
		return
	}
	v.checkKeys(retryKeys)
	p.Retry.MaxAttempts = v.get("max_attempts").count(p.Retry.MaxAttempts)
	p.Retry.BaseDelay = v.get("base_delay").durationOrZero(p.Retry.BaseDelay)
	p.Retry.MaxDelay = v.get("max_delay").durationOrZero(p.Retry.MaxDelay)
}

// readSwitch reads a key that is off, on or a map, which also means on.
func readSwitch(v value, off *bool, keys section, example string) {
	switch {
	case v.on(), v.off():
		*off = v.off()
	case v.is(mapping):
		*off = false
		v.checkKeys(keys)
	case v.given():
		v.expected("off, on, or a map such as " + example)
	}
}

func (p *inherited) readRepair(v value) {
	readSwitch(v, &p.repairOff, repairKeys, "{max_retries: 3}")
	if limit := v.get("max_retries"); limit.says("0") {
		limit.fail("1 aborts on the first failure, and is the least; for no limit, write repair: off")
	} else {
		p.Repair.MaxRetries = limit.count(p.Repair.MaxRetries)
	}
	p.Repair.Mode = oneOf(v.get("mode"), p.Repair.Mode, repair.Refuse, repair.Advise)
	p.Repair.Cooldown = v.get("cooldown").duration(p.Repair.Cooldown)
	if note, ok := v.get("note").scalar(); ok {
		if err := repair.CheckNote(note); err != nil {
			v.get("note").fail("%v", err)
		}
		p.Repair.Note = note
	}
	if ignore := v.get("ignore"); ignore.given() {
		p.Repair.Ignore = ignore.texts()
	}
}

func (p *inherited) readCache(v value) {
	readSwitch(v, &p.cacheOff, cacheKeys, "{ttl: 30s, stale: 1h}")
	p.Cache.TTL = v.get("ttl").durationOrZero(p.Cache.TTL)
	p.Cache.Stale = v.get("stale").durationOrZero(p.Cache.Stale)
}

func (p *inherited) readRules(v value) {
	if !v.given() {
		return
	}
	p.Errors = nil
	for _, item := range v.items() {
		item.checkKeys(ruleKeys)
		when, hasWhen := item.require("when").scalar()
		typ, hasType := item.require("type").scalar()
		if !hasWhen || !hasType {
			continue
		}
		rule, err := classify.NewRule(when, strings.ToLower(typ))
		if err != nil {
			item.fail("%v", err)
		}
		p.Errors = append(p.Errors, rule)
	}
}

func (p *inherited) repairPolicy() repair.Policy {
	policy := p.Repair
	if p.repairOff {
		policy.MaxRetries = 0
	}
	return policy
}

// applyTo returns the policy of one tool.
func (p *inherited) applyTo(t tool.Tool) Policy {
	policy := p.Policy
	policy.Repair = p.repairPolicy()
	policy.Timeout = cmp.Or(policy.Timeout, time.Minute)
	if policy.Deadline == 0 {
		attempts := min(time.Duration(policy.Retry.MaxAttempts), longest/policy.Timeout)
		policy.Deadline = policy.Timeout*attempts + 15*time.Second
	}
	if p.cacheOff {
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
