package classify

import (
	"slices"
	"strings"

	"toolproxy/internal/jsontree"
)

// Only so much of a call's arguments is compared with an error.
const (
	maxEchoValue = 16 << 10 // bytes of one value
	maxEchoText  = 128 << 10
)

var lenientJSON = jsontree.Options{Lenient: true, MaxValues: 50_000}

// callText is the text in a call's arguments. Errors often repeat it, and then
// it says nothing about what went wrong.
type callText struct {
	root   *jsontree.Value
	values []string
	names  map[string]bool // the last word of each argument's name
	joined string          // every sentence of the values, as " ^ a b $ ^ c $ "
}

func readCallText(arguments []byte) *callText {
	c := &callText{names: map[string]bool{}}
	c.root, _ = lenientJSON.Parse(arguments) // on an error, there is nothing to compare
	c.collect(c.root)
	slices.SortFunc(c.values, func(a, b string) int { return len(a) - len(b) }) // a long value must not crowd out the short ones
	var joined strings.Builder
	for _, value := range c.values {
		if joined.Len() > maxEchoText {
			break
		}
		for _, s := range sentences(value) {
			joined.WriteString(" " + strings.Join(s, " "))
		}
	}
	c.joined = joined.String() + " "
	return c
}

func (c *callText) collect(v *jsontree.Value) {
	if text := v.Scalar(); text != "" {
		c.values = append(c.values, text[:min(len(text), maxEchoValue)])
	}
	for _, child := range v.Children() {
		name := words(child.Name)
		c.names[name[len(name)-2]] = child.Name != ""
		c.collect(child.Value)
	}
}

// leadIns are the words after which a message names what it was given.
var leadIns = strings.Fields("for of named called titled matching match find found on in to with like query search term value field text string")

// withoutEchoes replaces each run of words that repeats the arguments with "it". A
// search for "API key" may still get a real "Invalid API key", so a run is replaced
// only if it would decide a type by itself, or follows a word such as "for".
func (c *callText) withoutEchoes(s sentence) sentence {
	if len(c.values) == 0 {
		return s
	}
	kept := sentence{s[0]}
	last := len(s) - 1 // the end mark
	for start, end := 1, 1; start < last; start++ {
		known := end
		for end = max(end, start); end < last && c.has(s[start:end+1]); {
			end++
		}
		if end > max(known, start) && c.isEcho(s, start, end) {
			kept, start = append(kept, "it"), end-1
		} else {
			kept = append(kept, s[start])
		}
	}
	return append(kept, s[last])
}

func (c *callText) has(run sentence) bool {
	return strings.Contains(c.joined, " "+strings.Join(run, " ")+" ")
}

func (c *callText) isEcho(s sentence, start, end int) bool {
	whole := c.has(slices.Concat(sentence{"^"}, s[start:end], sentence{"$"}))
	if before := s[start-1]; whole && (slices.Contains(leadIns, before) || c.names[before]) {
		return true
	}
	if !whole && end-start < 3 { // a word or two of a long text may be in an error by chance
		return false
	}
	if start == 1 {
		start-- // the start mark
	}
	if end == len(s)-1 {
		end++
	}
	run := s[start:end]
	return slices.ContainsFunc(signs, func(sg sign) bool {
		return sg.name != rateLimitNamed && sg.says.index(run) >= 0 && (sg.beside == nil || sg.beside.index(run) >= 0)
	})
}

// isRepeatedBy is true for a reply that only gives back what it was sent, which
// may well have a member named "error".
func (c *callText) isRepeatedBy(body []byte) bool {
	if slices.Contains(c.values, string(body)) {
		return true
	}
	reply, _ := lenientJSON.Parse(body) // nil on an error
	isReply := func(m jsontree.Member) bool { return m.Value.Equal(reply) }
	isNew := func(m jsontree.Member) bool { return !m.Value.Equal(c.root.Get(m.Name)) }
	return reply.Is(jsontree.Object) && (slices.ContainsFunc(c.root.Members(), isReply) || !slices.ContainsFunc(reply.Members(), isNew))
}
