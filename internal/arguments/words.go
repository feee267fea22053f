package arguments

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"toolproxy/internal/jsontree"
)

// path leads from the arguments to a value, by member names and item numbers.
type path []string

// String spells it as a model would: filter.tags[2].
func (p path) String() string {
	if len(p) == 0 {
		return "the arguments"
	}
	var out strings.Builder
	for i, step := range p {
		switch {
		case i > 0 && step != "" && strings.Trim(step, "0123456789") == "":
			out.WriteString("[" + shorten(step, 20) + "]")
		case i > 0:
			out.WriteString("." + fieldName(step))
		default:
			out.WriteString(fieldName(step))
		}
	}
	return shorten(out.String(), 200)
}

// pathAlong follows route, a child's index at each level, from v.
func pathAlong(v *jsontree.Value, route []int) (p path) {
	for _, i := range route {
		child := v.Children()[i]
		if v.Kind == jsontree.Array {
			child.Name = strconv.Itoa(i)
		}
		p, v = append(p, child.Name), child.Value
	}
	return p
}

func (p path) to(step string) path {
	return append(p[:len(p):len(p)], step)
}

// fieldName quotes any name that could be misread, or could break a line.
func fieldName(name string) string {
	if name != "" && strings.TrimFunc(name, isWordCharacter) == "" {
		return shorten(name, 64)
	}
	return strconv.Quote(shorten(name, 64))
}

func isWordCharacter(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '-'
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// list joins as many words as fit in a few lines, and counts the rest.
func list(words []string) string {
	length := 0
	for i, word := range words {
		if length += len(word) + len(", "); length > 400 && i > 0 {
			return fmt.Sprintf("%s and %d more", strings.Join(words[:i], ", "), len(words)-i)
		}
	}
	return strings.Join(words, ", ")
}

func spellsAny(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(text, word) })
}

// spellingsOf returns the distinct words that differ from text only in letter
// case, in space around them, or in how their parts are joined.
func spellingsOf(text string, words []string) (found []string) {
	wanted := foldSpelling(text)
	for _, word := range words {
		if !slices.Contains(found, word) && foldSpelling(word) == wanted {
			found = append(found, word)
		}
	}
	return found
}

// foldSpelling gives inProgress, IN_PROGRESS and "in progress" one spelling. It
// keeps marks that can carry meaning, as in -created, A- and UTC-5, and the case
// of a unit after a digit, since 1m is a minute and 1M a month.
func foldSpelling(text string) string {
	letters := []rune(strings.TrimSpace(text))
	var folded strings.Builder
	for i, c := range letters {
		inner := i > 0 && i < len(letters)-1
		switch {
		case inner && (c == '_' || c == '-' || c == ' ') && unicode.IsLetter(letters[i-1]) && unicode.IsLetter(letters[i+1]):
		case c == 'M' && i > 0 && unicode.IsDigit(letters[i-1]):
			folded.WriteRune(c)
		default:
			folded.WriteRune(unicode.ToLower(c))
		}
	}
	return folded.String()
}

func wordsAmong(choices []any) (words []string) {
	for _, choice := range choices {
		if word, ok := choice.(string); ok {
			words = append(words, word)
		}
	}
	return words
}
