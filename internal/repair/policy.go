// Package repair stops a model that repeats a failing call, and leaves alone
// one that polls, or edits and tests. docs/repair.md gives the rules.
package repair

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Mode is what the policy does about a call that keeps failing.
type Mode string

const (
	Refuse Mode = "refuse" // the call is not run
	Advise Mode = "advise" // the call runs, and the model is told to ask the user
)

// Policy is one tool's repair settings.
type Policy struct {
	// Mode is empty by default: Refuse in a session that the caller named, and else Advise.
	Mode Mode
	// MaxRetries is the failure on which a call aborts. Zero turns the policy off.
	MaxRetries int
	// Cooldown is how long a call stays blocked before one try is let through.
	Cooldown time.Duration
	// Note is the template of what a model reads with a counted failure.
	Note string
	// Ignore names the arguments that do not make a call a different one.
	Ignore []string
}

// DefaultPolicy is the policy of a tool whose config says nothing.
func DefaultPolicy() Policy {
	return Policy{
		MaxRetries: 3,
		Cooldown:   time.Minute,
		Note:       "retry {attempt}/{max}; if you cannot recover, ask the user",
	}
}

// placeholder matches only a word in braces, so that a note may quote JSON.
var placeholder = regexp.MustCompile(`\{\w+\}`)

// CheckNote finds a placeholder that would reach the model unfilled.
func CheckNote(template string) error {
	for _, name := range placeholder.FindAllString(template, -1) {
		if name != "{tool}" && name != "{attempt}" && name != "{max}" {
			return fmt.Errorf("unknown placeholder %s; a note may use {tool}, {attempt} and {max}", name)
		}
	}
	return nil
}

func (p *Policy) note(toolName string, attempt int) string {
	return strings.NewReplacer(
		"{tool}", toolName,
		"{attempt}", strconv.Itoa(attempt),
		"{max}", strconv.Itoa(p.MaxRetries),
	).Replace(p.Note)
}
