package openapi

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"toolproxy/internal/jsontree"
)

// maxProse is in bytes. Some model APIs refuse a longer tool description.
const maxProse = 1024

func clip(text string) string {
	text = strings.TrimSpace(text)
	if len(text) <= maxProse {
		return text
	}
	return strings.ToValidUTF8(text[:maxProse-len("...")], "") + "..."
}

// prose is a description's value, or nil for an empty one.
func prose(text string) *jsontree.Value {
	if text = clip(text); text == "" {
		return nil
	}
	return jsontree.NewString(text)
}

// names is an array of names, or nil if there are none.
func names(list []string) *jsontree.Value {
	if len(list) == 0 {
		return nil
	}
	return jsontree.NewStrings(list...)
}

var identifierPart = regexp.MustCompile(`[\w.-]+`)

// identifier keeps a name's runs of letters, digits, "_", "." and "-", and
// joins them with "_". Anthropic's API refuses any other property name.
func identifier(name, otherwise string) string {
	name = strings.Join(identifierPart.FindAllString(name, -1), "_")
	return cmp.Or(name[:min(len(name), 64)], otherwise)
}

// unique numbers a name that is taken.
func unique(name string, taken func(string) bool) string {
	candidate := name
	for i := 2; taken(candidate); i++ {
		candidate = name + "_" + strconv.Itoa(i)
	}
	return candidate
}
