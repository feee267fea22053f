package config

import (
	"fmt"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"

	"toolproxy/internal/jsontree"
)

const (
	null    = jsontree.Null
	list    = jsontree.Array
	mapping = jsontree.Object
	// broken is a value whose mistake is already recorded. It causes no other.
	broken = jsontree.Invalid
)

// value is one place in the file. Its Value is nil if nothing is written there.
type value struct {
	*jsontree.Value
	origin Origin
	loader *loader
}

func (v value) given() bool    { return v.Value != nil }
func (v value) isScalar() bool { return v.given() && !v.Is(null, list, mapping, broken) }

// text is a scalar with its variables expanded. True and .5 keep their spelling.
func (v value) text() string {
	if strings.Contains(v.Written(), "${") {
		return v.Text
	}
	return v.Written()
}

// anyPart reports whether test holds for v, or for a value inside it.
func anyPart(v *jsontree.Value, test func(*jsontree.Value) bool) bool {
	return test(v) || slices.ContainsFunc(v.Children(), func(m jsontree.Member) bool { return anyPart(m.Value, test) })
}

func (v value) hasBrokenPart() bool {
	return anyPart(v.Value, func(part *jsontree.Value) bool { return part.Is(broken) })
}

// hasOutsideText reports whether a variable or a secret file gave any part of v.
func (v value) hasOutsideText() bool {
	return anyPart(v.Value, func(part *jsontree.Value) bool { return len(v.loader.outside[part]) > 0 })
}

func (v value) fail(format string, args ...any) {
	if !v.Is(broken) {
		v.loader.mistakes = append(v.loader.mistakes, v.origin.Mistake(format, args...))
	}
}

// check records err, if there is one, as a mistake in v.
func (v value) check(err error) {
	if err != nil {
		v.fail("%v", err)
	}
}

func (v value) warn(format string, args ...any) {
	v.loader.warnings = append(v.loader.warnings, v.origin.Mistake(format, args...))
}

// expected records that v is not what it should be. It quotes v as written,
// so do not use it where v may be a credential.
func (v value) expected(what string) {
	found := map[jsontree.Kind]string{null: "nothing", list: "a list", mapping: "a map"}[v.Kind]
	if v.isScalar() {
		found = fmt.Sprintf("%.60q", v.Written())
	}
	v.fail("expected %s, found %s", what, found)
}

func (v value) child(m jsontree.Member) value {
	if i := strings.IndexAny(m.Name, ":="); i >= 0 && m.Value.Is(null) {
		m.Name = m.Name[:i+1] // YAML took "name:value" for a key, and the value may be a credential
	}
	if strings.ContainsFunc(m.Name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		m.Name = strconv.Quote(m.Name)
	}
	return value{m.Value, Origin{m.Line, strings.Trim(v.origin.Path+"."+m.Name, ".")}, v.loader}
}

// get returns a map's member under the first of the keys that it has. There may be none.
func (v value) get(keys ...string) value {
	if i := slices.IndexFunc(keys, v.Has); i >= 0 {
		return v.child(v.Member(keys[i]))
	}
	return value{origin: v.origin, loader: v.loader}
}

// object returns a map that has no mistake in it, or nil.
func (v value) object() *jsontree.Value {
	if v.expectMap(); !v.Is(mapping) || v.hasBrokenPart() {
		return nil
	}
	return v.Value
}

func (v value) expectMap() {
	if v.isScalar() || v.Is(list) {
		v.fail("expected a map of key: value pairs")
	}
}

// require is get for a member that must be there.
func (v value) require(key string) value {
	member := v.get(key)
	if !member.given() && v.Is(mapping, null) {
		v.fail("%s is missing", key)
	}
	return member
}

// forbid records a mistake for each of the keys that v has.
func (v value) forbid(reason string, keys ...string) {
	for _, key := range keys {
		if member := v.get(key); member.given() {
			member.fail("%s", reason)
		}
	}
}

// entries yields a map's members. An empty value counts as an empty map.
func (v value) entries() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		v.expectMap()
		for _, m := range v.Members() {
			if !yield(m.Name, v.child(m)) {
				return
			}
		}
	}
}

// named is entries for the maps that list upstreams, tools and clients. Here an
// empty value is a mistake, since a half-written file may end that way.
func (v value) named() iter.Seq2[string, value] {
	if v.Is(null) {
		v.fail("nothing follows this key; if there are none, write {}")
	}
	if unnamed := v.get(""); unnamed.given() {
		unnamed.fail("a name cannot be empty")
	}
	return v.entries()
}

// items returns a list's members. A single value counts as a list of one.
func (v value) items() []value {
	switch {
	case v.Is(null):
		v.fail("nothing follows this key; for an empty list, write []")
	case v.isScalar(), v.Is(mapping):
		return []value{v}
	case v.Is(list):
		items := make([]value, v.Len())
		for i, m := range v.Children() {
			items[i] = value{m.Value, Origin{m.Line, fmt.Sprintf("%s[%d]", v.origin.Path, i)}, v.loader}
		}
		return items
	}
	return nil
}

// scalar returns v's text, and whether it has one.
func (v value) scalar() (string, bool) {
	if v.given() && !v.isScalar() {
		v.expected("text")
	}
	if !v.isScalar() {
		return "", false
	}
	return v.text(), true
}

func (v value) textOrEmpty() string {
	text, _ := v.scalar()
	return text
}

// parseAs returns what parse makes of v's text, or else the fallback.
func parseAs[T any](v value, fallback T, what string, parse func(string) (T, bool)) T {
	if !v.given() {
		return fallback
	}
	if v.isScalar() {
		if parsed, ok := parse(strings.TrimSpace(v.text())); ok {
			return parsed
		}
	}
	v.expected(what)
	return fallback
}

// oneOf returns the choice that v spells, in any letter case.
func oneOf[T ~string](v value, fallback T, choices ...T) T {
	if !v.given() {
		return fallback
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		if names[i] = string(choice); v.says(names[i]) {
			return choice
		}
	}
	v.expected("one of " + strings.Join(names, ", "))
	return fallback
}

func (v value) says(words ...string) bool {
	return v.isScalar() && slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, strings.TrimSpace(v.text())) })
}

func (v value) on() bool  { return v.says("true", "on", "yes") }
func (v value) off() bool { return v.says("false", "off", "no", "none") }

func (v value) boolean(fallback bool) bool {
	return parseAs(v, fallback, "true or false", func(string) (bool, bool) { return v.on(), v.on() || v.off() })
}

// texts is nil only if v is not given, so that [] differs from no list.
func (v value) texts() []string {
	if !v.given() {
		return nil
	}
	texts := []string{}
	for _, item := range v.items() {
		texts = append(texts, item.textOrEmpty())
	}
	return texts
}

func (v value) globs() []string {
	globs := v.texts()
	for i, glob := range globs {
		globs[i] = strings.TrimSpace(glob)
		if _, err := path.Match(glob, ""); err != nil {
			v.fail("%q is not a valid glob; use *, ? and [a-z]", glob)
		} else if strings.Contains(glob, ",") {
			v.fail("%q holds a comma; write several globs as a list: [a, b]", glob)
		}
	}
	return globs
}
