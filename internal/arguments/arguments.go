// Package arguments reads what a model sent to a tool: it mends slips that have
// one possible meaning, checks the rest against the tool's schema, and hashes it.
//
// Errors are written for the model. They name fields but never quote a field's
// value, so they are safe to log.
package arguments

import (
	"bytes"
	"fmt"
	"slices"

	"toolproxy/internal/jsontree"

	"github.com/go-json-experiment/json/jsontext"
)

// deepestJSON is the depth that applies when the caller sets none.
const deepestJSON = 1000

// Arguments is a valid JSON object with no repeated names, so the validator and
// the upstream cannot read it differently. It is immutable. The zero value is {}.
type Arguments struct {
	text      jsontext.Value
	root      *jsontree.Value
	altered   []string
	wasBroken bool

	// Parse has to check the arguments, and keeps its finding to spare a second check.
	checkedBy *Schema
	finding   error
}

// Parse reads and mends a call's arguments, and lists what it mended. Empty
// text and null mean no arguments. The result may share memory with raw.
func Parse(raw []byte, s *Schema, maxDepth int) (a Arguments, fixes []string, err error) {
	text := trim(raw)
	if len(text) == 0 || string(text) == "null" || string(text) == `""` {
		return Arguments{}, nil, nil
	}
	if maxDepth <= 0 {
		maxDepth = deepestJSON
	}
	a.text = text
	if a.root, fixes, err = unwrap(text, maxDepth); err != nil {
		return Arguments{}, nil, err
	}
	if a.root.Kind != jsontree.Object {
		return Arguments{}, nil, fmt.Errorf("the arguments must be a JSON object, not %s", typeOf(a.root))
	}
	a.wasBroken = len(fixes) > 0
	if c := s.load(); c != nil {
		err := c.check(a)
		m := mender{prober: c.prober(a), valid: err == nil, spellingOnly: s.advisory, maxDepth: maxDepth}
		m.steps *= 4 // it probes each value several times
		m.mend()
		fixes, a.altered = append(fixes, m.fixes.list()...), m.altered.list()
		if err == nil || m.fixes.count == 0 { // the finding still holds
			a.checkedBy, a.finding = s, c.inWords(err)
		} else if !s.advisory {
			a.wasBroken = true
		}
	}
	if len(fixes) > 0 {
		a.text = a.root.JSON()
	}
	return a, fixes, nil
}

// Altered lists those of Parse's fixes that renamed or dropped something, of
// which the model must be told.
func (a Arguments) Altered() []string { return a.altered }

// WasBroken reports whether the call would surely have failed without Parse's fixes.
func (a Arguments) WasBroken() bool { return a.wasBroken }

// JSON returns the object: the model's own bytes, if nothing changed them.
func (a Arguments) JSON() jsontext.Value {
	if a.text == nil {
		return jsontext.Value("{}")
	}
	return a.text
}

// Tree returns the object, which must not be changed.
func (a Arguments) Tree() *jsontree.Value {
	if a.root == nil {
		return jsontree.NewObject()
	}
	return a.root
}

// WithDefaults adds the members of the object defaults that a lacks.
func (a Arguments) WithDefaults(defaults *jsontree.Value) Arguments {
	if missing := except(defaults, a.root); len(missing) > 0 {
		return fromMembers(slices.Concat(a.root.Members(), missing))
	}
	return a
}

// Without drops the members that the object fixed names.
func (a Arguments) Without(fixed *jsontree.Value) Arguments {
	if len(a.Overridden(fixed)) > 0 {
		return fromMembers(except(a.root, fixed))
	}
	return a
}

// Overridden names the members of a that the object fixed has too.
func (a Arguments) Overridden(fixed *jsontree.Value) []string {
	return slices.DeleteFunc(fixed.Names(), func(name string) bool { return !a.root.Has(name) })
}

// WithFixed adds the members of the object fixed, in place of any of a's own.
func (a Arguments) WithFixed(fixed *jsontree.Value) Arguments {
	if fixed.Len() > 0 {
		return fromMembers(append(except(a.root, fixed), fixed.Members()...))
	}
	return a
}

// Respells reports whether a has another spelling of a name in fixed, such as
// TenantID for tenant_id. A lenient upstream might take the one for the other.
func (a Arguments) Respells(fixed *jsontree.Value) bool {
	return slices.ContainsFunc(fixed.Names(), func(name string) bool { return len(spellingsOf(name, a.root.Names())) > 0 })
}

// except returns the members of object whose names unwanted lacks.
func except(object, unwanted *jsontree.Value) []jsontree.Member {
	return slices.DeleteFunc(slices.Clone(object.Members()), func(m jsontree.Member) bool { return unwanted.Has(m.Name) })
}

func fromMembers(members []jsontree.Member) Arguments {
	root := jsontree.NewObject(members...)
	return Arguments{text: root.JSON(), root: root}
}

func trim(text []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(bytes.TrimSpace(text), []byte("\uFEFF")))
}
