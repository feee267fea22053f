package arguments

import (
	"fmt"
	"slices"

	"toolproxy/internal/jsontree"
)

// mender walks the arguments, and changes values that the schema surely rules
// out into the one thing that they can mean. The rules are in slips.go and fields.go.
type mender struct {
	prober
	valid        bool // only the spelling of integers may change
	spellingOnly bool // only the spelling of types may change
	maxDepth     int

	fixes, altered notes // see Arguments.Altered
}

// mend changes the tree in place.
func (m *mender) mend() {
	if m.mayAlter() {
		m.openEnvelope()
	}
	// One fix can settle which branch of a union is meant, and so allow another.
	const maxPasses = 8
	for pass, before := 0, -1; before < m.fixes.count && pass < maxPasses; pass++ {
		before = m.fixes.count
		m.mendChildren(m.root, make([]int, 0, 8))
	}
}

func (m *mender) mayAlter() bool { return !m.valid && !m.spellingOnly }

func (m *mender) mendChildren(parent *jsontree.Value, route []int) {
	if m.mayAlter() && parent.Kind == jsontree.Object {
		m.mendNames(parent, route)
	}
	dropped := map[string]bool{}
	for i, child := range parent.Children() {
		route := append(route, i)
		switch meant, fix := m.meaningOf(child.Value, parent, route); {
		case fix == "":
		case meant == nil:
			dropped[child.Name] = true
			m.alter(route, fix)
		case meant.Kind == jsontree.Null && !spellsNull(child.Value):
			*child.Value = *meant
			m.alter(route, fix)
		default:
			*child.Value = *meant
			m.fixes.add(m.root, route, fix)
		}
		if child.Value.Len() > 0 {
			m.mendChildren(child.Value, route)
		}
	}
	if len(dropped) > 0 {
		parent.DeleteFunc(func(child jsontree.Member) bool { return dropped[child.Name] })
	}
}

// meaningOf returns what should stand in v's place, and the fix in words. With
// no fix, v stays. With a fix and no value, v is dropped.
func (m *mender) meaningOf(v, parent *jsontree.Value, route []int) (meant *jsontree.Value, fix string) {
	if m.valid && plainInteger(v) == nil {
		return nil, ""
	}
	allowed, schemas := m.probe(route, v.Text)
	switch {
	case allowed&anyValue == 0: // an unknown field, of which the model should hear
		return nil, ""
	case allowed&numberType == integerType && plainInteger(v) != nil:
		return plainInteger(v), "wrote the number as an integer"
	case m.valid || fits(v, allowed):
		return nil, ""
	}
	if choice := m.choiceMeant(v, schemas, route); choice != nil {
		return choice, "used the listed spelling " + literal(choice.Text)
	}
	if isPlaceholder(v, allowed) {
		return m.withoutValue(v, allowed, parent.Kind == jsontree.Object)
	}
	if meant = m.retype(v, allowed, route); meant != nil {
		return meant, "read " + nounFor(v) + " as " + typeOf(meant).String()
	}
	// In an array of arrays, [1, 2] might mean [[1, 2]] or [[1], [2]].
	if allowed&arrayType != 0 && parent.Kind == jsontree.Object {
		if item := m.loneItem(v, route); item != nil {
			return jsontree.NewArray(item), "put the single value in an array"
		}
	}
	return nil, ""
}

// fits reports whether v may be valid, given a probe for its text.
func fits(v *jsontree.Value, allowed types) bool {
	if v.Kind == jsontree.String {
		return allowed&thisString != 0
	}
	return allowed&typeOf(v) != 0
}

// choiceMeant returns the one choice, of those that schemas list at route, that
// the string v spells in another way.
func (m *mender) choiceMeant(v *jsontree.Value, schemas schemaSet, route []int) *jsontree.Value {
	if v.Kind != jsontree.String || m.spellingOnly {
		return nil
	}
	var words []string
	for _, s := range schemas {
		words = append(words, wordsAmong(choicesOf(s))...)
	}
	m.steps -= len(words)
	words = slices.DeleteFunc(spellingsOf(withoutQuotes(v.Text), words), func(word string) bool {
		allowed, _ := m.probe(route, word)
		return allowed&thisString == 0
	})
	if len(words) != 1 {
		return nil
	}
	return jsontree.NewString(words[0])
}

func (m *mender) alter(route []int, fix string) {
	m.fixes.add(m.root, route, fix)
	m.altered.add(m.root, route, fix)
}

// notes words the first few fixes, and counts the rest.
type notes struct {
	first []string
	count int
}

func (n *notes) add(root *jsontree.Value, route []int, fix string) {
	const maxListed = 20
	if n.count++; n.count <= maxListed {
		n.first = append(n.first, pathAlong(root, route).String()+": "+fix)
	}
}

func (n *notes) list() []string {
	if n.count > len(n.first) {
		return append(n.first, fmt.Sprintf("and %d more like these", n.count-len(n.first)))
	}
	return n.first
}
