package result

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/tool"
)

// match is one place where a search's text was found.
type match struct {
	Path string `json:"path"`
	// Offset is where in a string the match begins, in characters.
	Offset int    `json:"offset"`
	Text   string `json:"text"` // with what surrounds it
}

// search finds text, in any letter case, in the names and values under a path.
// The page is an array of matches in at most limit bytes, and offsets count matches.
func search(v jsontext.Value, at tool.Part, limit int) (Page, error) {
	target, err := newDocument(v, limit).resolve(at.Path)
	if err != nil {
		return Page{}, err
	}
	s := searcher{wanted: strings.ToLower(at.Search), skip: at.Offset, room: limit - len("["), context: min(100, limit/16)}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(target.text), tool.ResultOptions)
	here := func() string { return string(target.pointer() + tokens.StackPointer()) }
	for token, err := tokens.ReadToken(); err == nil; token, err = tokens.ReadToken() {
		if !strings.ContainsRune("{}[]", rune(token.Kind())) {
			s.search(token.String(), here)
		}
	}
	end := at.Offset + len(s.shown)
	page := Page{Value: array(s.shown), Shows: span(at.Offset, end, s.total, "matches")}
	if end < s.total {
		at.Offset = end
		page.Next = &at
	}
	return page, nil
}

type searcher struct {
	wanted  string
	skip    int // matches on earlier pages
	context int // bytes to show on either side

	room  int // negative once a match did not fit
	shown []jsontext.Value
	total int
}

func (s *searcher) search(text string, path func() string) {
	// Lower case has the same number of characters, but not always of bytes.
	lower, rest, offset := strings.ToLower(text), text, 0
	for {
		before, after, found := strings.Cut(lower, s.wanted)
		if !found {
			return
		}
		skipped, length := utf8.RuneCountInString(before), utf8.RuneCountInString(s.wanted)
		start := skipCharacters(rest, skipped)
		rest = skipCharacters(start, length)
		if s.total++; s.total > s.skip && s.room >= 0 {
			around := text[max(0, len(text)-len(start)-s.context):min(len(text), len(text)-len(rest)+s.context)]
			s.show(match{Path: path(), Offset: offset + skipped, Text: strings.ToValidUTF8(around, "")})
		}
		lower, offset = after, offset+skipped+length
	}
}

// show always takes the first match, or the pages would never get past it.
func (s *searcher) show(m match) {
	const maxPath = 1024
	if len(m.Path) > maxPath {
		m.Path = m.Path[:strings.LastIndexByte(m.Path[:maxPath], '/')] // that of a value around it
	}
	encoded, _ := json.Marshal(m, tool.ResultOptions) // strings and a number always encode
	if s.room -= len(encoded) + len(","); s.room >= 0 || len(s.shown) == 0 {
		s.shown = append(s.shown, encoded)
	}
}
