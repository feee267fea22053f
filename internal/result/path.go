package result

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// Paths go into the proxy's own sentences, and the names in them come from the
// upstream. So a long or odd name is never spelled out.

// byPosition, followed by a number, stands in a path for the field at that
// position. No JSON Pointer has it, as a tilde there is followed by 0 or 1.
const byPosition = "/~#"

var plainName = regexp.MustCompile(`^[\w-]{1,40}$`)

// key is a member's name, or an item's index.
func (n node) key() string {
	if n.name == nil {
		return strconv.Itoa(n.index)
	}
	return unquote(n.name[:len(n.name)-len(":")])
}

// pointer is n's path as a JSON Pointer, for a model to send back.
func (n node) pointer() jsontext.Pointer {
	const maxName = 64
	isOdd := func(c rune) bool { return !unicode.IsPrint(c) || strings.ContainsRune(`"{}[]`, c) }
	switch key := n.key(); {
	case n.parent == nil:
		return ""
	case len(key) > maxName || strings.ContainsFunc(key, isOdd):
		return n.parent.pointer() + jsontext.Pointer(byPosition+strconv.Itoa(n.index))
	default:
		return n.parent.pointer().AppendToken(key)
	}
}

// jqPath is n's path as jq spells it, for a model to read.
func (n node) jqPath() string {
	const maxPath = 80
	if n.parent == nil {
		return ""
	}
	switch path := n.parent.jqPath(); {
	case len(path) > maxPath:
		return strings.TrimSuffix(path, "…") + "…"
	case n.name == nil:
		return path + "[" + n.key() + "]"
	case plainName.MatchString(n.key()):
		return path + "." + n.key()
	default:
		return path + ".*"
	}
}

// place is " in .rows", or nothing for the whole result.
func (n node) place() string {
	if n.parent == nil {
		return ""
	}
	return " in " + n.jqPath()
}

func (n node) childrenName() string {
	if n.text[0] == '[' {
		return "items"
	}
	return "fields"
}

// resolve returns the value that pointer names.
func (d *document) resolve(pointer string) (node, error) {
	if pointer != "" && pointer[0] != '/' {
		return node{}, errors.New(`path must be a JSON Pointer, such as "/items/0"`)
	}
	steps := strings.Split(pointer, "/")[1:]
	if len(steps) > maxCutDepth {
		return node{}, fmt.Errorf("path may have at most %d steps", maxCutDepth)
	}
	n := d.measure(0)
	for i, step := range steps {
		if child, found := d.follow(n, "/"+step); found {
			n = child
		} else if pointer != "/" { // which models often write for the whole
			return node{}, fmt.Errorf("the result has nothing at step %d of that path", i+1)
		}
	}
	return n, nil
}

func (d *document) follow(parent node, step string) (node, bool) {
	key := jsontext.Pointer(step).LastToken()
	position, isPosition := strings.CutPrefix(step, byPosition)
	for child := range d.children(parent) {
		if isPosition && position == strconv.Itoa(child.index) || !isPosition && child.key() == key {
			return child, true
		}
	}
	return node{}, false
}
