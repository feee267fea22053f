package arguments

import (
	"regexp"
	"slices"
	"strings"

	"toolproxy/internal/jsontree"
)

// plainInteger returns 20 for 20.0 or 2e1, which many upstreams refuse for an
// integer. For any other value it returns nil.
func plainInteger(v *jsontree.Value) *jsontree.Value {
	const maxZeros = 30
	if v.Kind != jsontree.Number || !strings.ContainsAny(v.Text, ".eE") {
		return nil
	}
	d, ok := jsontree.ParseDecimal(v.Text)
	switch {
	case !ok || d.Exponent < 0 || d.Exponent > maxZeros:
		return nil
	case d.Digits == "":
		return jsontree.NewLiteral("0")
	case d.Negative:
		d.Digits = "-" + d.Digits
	}
	return jsontree.NewLiteral(d.Digits + strings.Repeat("0", int(d.Exponent)))
}

// isPlaceholder reports whether v, which is not allowed, can only stand for "no value".
func isPlaceholder(v *jsontree.Value, allowed types) bool {
	switch v.Kind {
	case jsontree.Null:
		return true
	case jsontree.Array, jsontree.Object: // where either is allowed, an empty one may mean "clear it"
		return v.Len() == 0 && allowed&(arrayType|objectType) == 0
	case jsontree.String:
		text := strings.TrimSpace(v.Text)
		// Among words or for a boolean, "none" may be an answer.
		return text == "" || text == "None" || spellsAny(text, "null", "undefined", "nil", "n/a", "<unknown>") ||
			spellsAny(text, "none") && allowed&(stringType|booleanType) == 0
	}
	return false
}

// withoutValue says what becomes of a placeholder. Null can mean "clear it", so
// it is sent only if the model spelt it, or if the value cannot be left out.
func (m *mender) withoutValue(v *jsontree.Value, allowed types, isMember bool) (*jsontree.Value, string) {
	optional := isMember && allowed&absent != 0
	switch {
	case allowed&nullType != 0 && (spellsNull(v) || !optional && !m.spellingOnly):
		return jsontree.NewLiteral("null"), "read the placeholder as null"
	case m.spellingOnly:
	case optional && v.Kind == jsontree.Null:
		return nil, "dropped a null, since it is optional"
	case optional:
		return nil, "dropped an empty value, since it is optional"
	}
	return nil, ""
}

func spellsNull(v *jsontree.Value) bool {
	return spellsAny(strings.TrimSpace(v.Text), "null", "none", "nil")
}

// retype returns the same value as another type that is allowed, or nil.
func (m *mender) retype(v *jsontree.Value, allowed types, route []int) *jsontree.Value {
	text := withoutQuotes(v.Text)
	if v.Kind == jsontree.String && text != "" && strings.IndexByte("{[(\"`-0123456789", text[0]) >= 0 {
		m.steps -= 2 * len(text) // so that many strings cannot hold millions of values
		if meant, _, err := unwrap([]byte(text), max(1, m.maxDepth-len(route))); err == nil && meant.Kind != jsontree.String &&
			allowed&typeOf(meant) != 0 && (len(route) < m.maxDepth || !meant.Is(jsontree.Array, jsontree.Object)) {
			return meant
		}
	}
	asString := v.Is(jsontree.Number, jsontree.True, jsontree.False) && allowed&thisString != 0
	// Where numbers are allowed too, 1 is more likely a number that is out of range.
	isTrue := spellsAny(text, "true", "yes", "on") || text == "1" && allowed&numberType == 0
	isFalse := spellsAny(text, "false", "no", "off") || text == "0" && allowed&numberType == 0
	asBoolean := (isTrue || isFalse) && allowed&booleanType != 0
	switch {
	case asString && !asBoolean:
		return jsontree.NewString(v.Text)
	case asBoolean && !asString:
		return jsontree.NewBool(isTrue)
	case v.Kind == jsontree.Array && v.Len() == 1:
		return m.onlyItem(v.Items()[0], allowed, route)
	}
	return nil
}

// onlyItem returns what an array's one item means in the array's place, or nil.
func (m *mender) onlyItem(item *jsontree.Value, allowed types, route []int) *jsontree.Value {
	if item.Kind != jsontree.String {
		if item.Is(jsontree.Array, jsontree.Null) || !fits(item, allowed) {
			return nil
		}
		return item
	}
	// A word that is not listed mends nothing, and could make another branch of a union seem meant.
	allowed, schemas := m.probe(route, item.Text)
	if fits(item, allowed) {
		return item
	}
	if choice := m.choiceMeant(item, schemas, route); choice != nil {
		return choice
	}
	return m.retype(item, allowed, route)
}

var quotedWord = regexp.MustCompile(`^("[^"'\\]+"|'[^"'\\]+')$`)

// withoutQuotes trims text, and takes off quotes that a model has put inside a string's own.
func withoutQuotes(text string) string {
	if text = strings.TrimSpace(text); quotedWord.MatchString(text) {
		return text[1 : len(text)-1]
	}
	return text
}

func nounFor(v *jsontree.Value) string {
	_, noun, _ := strings.Cut(typeOf(v).String(), " ")
	if v.Kind == jsontree.Number {
		noun = "number"
	}
	return "the " + noun
}

// loneItem is for a value that stands where an array should. It returns the one
// item that v surely means, or nil.
func (m *mender) loneItem(v *jsontree.Value, route []int) *jsontree.Value {
	written := *v
	*v = *jsontree.NewArray(&written) // for the probe
	defer func() { *v = written }()
	route = append(slices.Clip(route), 0)
	allowed, fields := m.probe(route, written.Text)
	if len(route)+depthOf(&written) > m.maxDepth {
		return nil
	}
	if choice := m.choiceMeant(&written, fields, route); choice != nil {
		return choice
	}
	item := &written
	if !fits(item, allowed) {
		item = m.retype(item, allowed, route)
	}
	switch {
	case item.Is(jsontree.Object): // not the array in another form, such as {"item": [...]} or {"0": ...}
		isFree := len(fields.names()) == 0 && allowed&anyValue == objectType && item.Len() > 0 && !item.Has("0") && !item.Has("item") && !item.Has("items")
		if !isFree && !slices.ContainsFunc(item.Names(), fields.has) {
			return nil
		}
	case mayBeList.MatchString(written.Text):
		return nil
	}
	return item
}

// mayBeList matches text that might hold several items, or an array that is broken.
var mayBeList = regexp.MustCompile("[,;|\n，、]|^\\s*[[{(`]")

func depthOf(v *jsontree.Value) int {
	if !v.Is(jsontree.Array, jsontree.Object) {
		return 0
	}
	deepest := 0
	for _, child := range v.Children() {
		deepest = max(deepest, depthOf(child.Value))
	}
	return 1 + deepest
}
