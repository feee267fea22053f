package repair

import (
	"strings"

	"toolproxy/internal/tool"
)

// failing is a call that has failed in its session.
type failing struct {
	id   uint64
	tool []byte

	inARow        int // failures in steps that follow one another
	sinceProgress int

	// Three things block a call, and each has its own way out.
	aborted    bool // until a step passes without the call
	mayHaveRun bool // until a read has checked on it
	cycling    bool // until there is progress
	keyed      bool // what may have run had an idempotency key
	since      instant
	until      instant // when one try is let through
	trying     bool    // that try is under way
	warned     bool    // a refusal has told the model to ask the user
	insisting  bool    // and the model sent the call again

	seenAt      uint64 // the tick at which it last began or ended
	countedAt   uint64 // the tick of its last counted failure
	step        uint32 // the last step that held it
	countedStep uint32
	running     bool

	// The rest is what has happened since seenAt. It takes effect when the call next
	// arrives. If the call was running meanwhile, its end clears it.
	passed       bool   // a step has passed without it, for certain
	laterStep    uint32 // a named step has begun, without it so far
	verified     bool   // a read has succeeded
	verifiedStep uint32
}

func (f *failing) blocked() bool {
	return f.cycling || f.aborted && !f.passed || f.mayHaveRun && !f.verified
}

// holdsBack reports whether r would repeat a write that may have run. If both have
// a key, they are two writes: a repeat under the same key is answered before it gets here.
func (f *failing) holdsBack(r *request) bool {
	return f.mayHaveRun && r.mayBeHeld && (!r.keyed || !f.keyed)
}

// arrive notes that the model has sent the call again.
func (f *failing) arrive(step uint32, tick uint64, now instant) {
	newStep := step == 0 || step != f.step
	passed := f.passed || newStep && f.laterStep != 0 && f.laterStep != step
	// A model that writes in the step of its read has not seen the read's result.
	sawCheck := f.verified && newStep && (step == 0 || step != f.verifiedStep)
	if sawCheck || passed && now >= f.until {
		f.mayHaveRun = false
	}
	if passed {
		f.inARow, f.aborted = 0, false
	}
	if newStep && f.warned {
		f.insisting = true
	}
	f.step = step
	f.see(tick)
}

func (f *failing) see(tick uint64) {
	f.seenAt = tick
	f.passed, f.laterStep, f.verified, f.verifiedStep = false, 0, false, 0
}

// admit reports whether the call may run.
func (f *failing) admit(r *request, now instant) bool {
	if r.advises() {
		f.aborted, f.cycling = false, false // from before a change of mode
	}
	blocked := f.aborted || f.cycling || f.holdsBack(r)
	if blocked && now < f.until {
		return false
	}
	if blocked {
		// The next cooldown starts now, so that this try is the only one even
		// if its end is never heard of.
		f.until = now.add(r.policy.Cooldown)
	}
	f.trying, f.running = blocked, true
	return true
}

func (f *failing) refuse(r *request) Decision {
	d := f.decision(tool.RepairBlocked, r.policy, f.holdsBack(r))
	d.refused = true
	if d.action == tool.Verify {
		return d
	}
	if f.insisting {
		d.action = tool.Stop
	}
	f.warned = true
	return d
}

// leave notes that a request has ended, and reports whether it was the one try
// after a cooldown.
func (f *failing) leave(r *request, tick uint64) (wasTry bool) {
	f.see(tick)
	f.running = false
	if !f.trying || f.overlaps(r) {
		return false
	}
	f.trying = false
	return true
}

// overlaps reports whether r was already running at the last counted failure.
func (f *failing) overlaps(r *request) bool { return r.began < f.countedAt }

// isCopy reports whether r came in the same model reply as the last counted failure.
func (f *failing) isCopy(r *request) bool {
	return f.overlaps(r) || r.step != 0 && r.step == f.countedStep
}

// withdraw ends a request that showed nothing. If it was the one try, the next
// request may have that.
func (f *failing) withdraw(r *request, tick uint64, now instant) {
	if f.leave(r, tick) {
		f.until = now
	}
}

func (f *failing) fail(r *request, mayHaveRun bool, tick uint64, now instant) Decision {
	wasTry := f.leave(r, tick)
	if !f.blocked() {
		f.since = now
	}
	if mayHaveRun {
		f.keyed = r.keyed
	}
	f.mayHaveRun = mayHaveRun || f.mayHaveRun && !wasTry
	isCopy := f.isCopy(r)
	if !isCopy {
		f.count(r, tick)
	}
	if !isCopy || mayHaveRun {
		f.until = now.add(r.policy.Cooldown)
	}

	switch verify := mayHaveRun || f.holdsBack(r); {
	case f.aborted || f.cycling:
		d := f.decision(tool.RepairAborted, r.policy, verify)
		d.tellUser = !isCopy
		return d
	case verify:
		return f.decision(tool.RepairBlocked, r.policy, verify)
	default:
		return Decision{state: tool.RepairRetry, policy: r.policy, failures: max(f.inARow, 1), noted: r.scope == namedSession || f.inARow > 1}
	}
}

func (f *failing) count(r *request, tick uint64) {
	f.inARow++
	f.countedAt, f.countedStep = tick, r.step
	if r.advises() {
		return
	}
	f.sinceProgress++
	f.aborted = f.inARow >= r.policy.MaxRetries
	f.cycling = f.sinceProgress/2 >= r.policy.MaxRetries
	f.warned, f.insisting = false, false
}

// decision describes the call's block.
func (f *failing) decision(state tool.RepairState, p *Policy, verify bool) Decision {
	d := Decision{state: state, policy: p, action: tool.AskUser, failures: max(f.inARow, 1), cycling: f.cycling}
	if f.cycling {
		d.failures = f.sinceProgress
	}
	if verify {
		d.action = tool.Verify
	}
	return d
}

// shortName bounds a tool's name, which a model may have made up.
func shortName(name string) string {
	const longest = 64
	return strings.ToValidUTF8(name[:min(len(name), longest)], "")
}
