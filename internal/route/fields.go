package route

import (
	"fmt"
	"slices"
	"strconv"

	"toolproxy/internal/jsontree"
)

// A name is repeated for every value under it, so small arguments could
// otherwise grow without limit.
const (
	maxNameBytes   = 1024
	maxFieldsBytes = 16 << 20
)

// fields writes the name=value pairs of a query or a form.
type fields struct {
	route    *Route
	reserved Reserved
	argument string // the one being written
	encoded  []byte
	leftOut  []string
}

func (f *fields) add(p Parameter, v value) error {
	switch {
	case v.Kind == jsontree.Null:
		return nil
	case p.Style == JSONText || !isNested(v):
		return f.pair(p.Name, join(p, v, p.escapeQuery()))
	case p.Style == DeepObject:
		return f.bracketed(p.Name, v)
	}
	members := v.Children()
	switch {
	case len(members) == 0:
		return nil
	case p.Style != Plain && !p.Explode:
		return f.pair(p.Name, join(p, v, p.escapeQuery()))
	case v.Kind == jsontree.Object && p.Style == Plain,
		v.Kind == jsontree.Array && slices.ContainsFunc(members, func(m member) bool { return isNested(m.Value) }):
		return f.bracketed(p.Name, v)
	}
	for _, m := range members {
		if v.Kind == jsontree.Array {
			m.Name = p.Name
		}
		item := Parameter{Name: m.Name}
		if p.Style == AllowReserved {
			item.Style, item.Explode = p.Style, true
		}
		if err := f.add(item, m.Value); err != nil {
			return err
		}
	}
	return nil
}

// bracketed writes nested values as Rails, PHP and Stripe read them: a[0][b]=1.
func (f *fields) bracketed(name string, v value) error {
	if len(name) > maxNameBytes {
		return errLongName(name)
	}
	if !isNested(v) {
		return f.add(Parameter{Name: name}, v)
	}
	for i, m := range v.Children() {
		if v.Kind == jsontree.Array {
			m.Name = strconv.Itoa(i)
		}
		if err := f.bracketed(name+"["+m.Name+"]", m.Value); err != nil {
			return err
		}
	}
	return nil
}

func (f *fields) pair(name, escapedValue string) error {
	if len(name) > maxNameBytes {
		return errLongName(name)
	}
	if f.isClosed(name) {
		f.leftOut = f.route.leaveOut(f.leftOut, f.argument, name)
		return nil
	}
	if len(f.encoded) == 0 {
		f.encoded = make([]byte, 0, 128)
	} else {
		f.encoded = append(f.encoded, '&')
	}
	f.encoded = append(append(f.encoded, escapeQuery(name)...), '=')
	f.encoded = append(f.encoded, escapedValue...)
	if len(f.encoded) > maxFieldsBytes {
		return fmt.Errorf("the arguments are over %d MiB once they are URL-encoded", maxFieldsBytes>>20)
	}
	return nil
}

// isClosed reports whether the config or the path has already set a field.
func (f *fields) isClosed(name string) bool {
	if f.reserved.HasField(name) || slices.ContainsFunc(f.route.template.queryNames, func(own string) bool { return SameField(own, name) }) {
		return true
	}
	return !slices.Contains(f.route.fixed, f.argument) && slices.ContainsFunc(f.route.fixed, func(argument string) bool {
		p := f.route.ParameterOf(argument)
		return (p.In == InQuery || p.In == InBody) && SameField(p.Name, name)
	})
}

func errLongName(name string) error {
	return fmt.Errorf("the argument name that starts %.40q is over %d bytes", name, maxNameBytes)
}
