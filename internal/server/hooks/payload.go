package hooks

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/buffer"
	"toolproxy/internal/textfile"
)

const (
	maxPayload   = 256 << 20 // read
	maxCondensed = 4 << 20   // held
	headSize     = 128       // kept of a long string, at least
	tailSize     = 4 << 10   // likewise
)

// lenient accepts what JavaScript writes, such as half of a surrogate pair in
// output that was cut short.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// readEvent returns the payload's event. It has no name if the payload cannot be
// read, finds no room, or names no session.
func readEvent(payload io.Reader, hold buffer.Hold) event {
	c := condenser{hold: hold}
	if _, err := io.Copy(&c, io.LimitReader(payload, maxPayload)); err != nil || !c.hold.Cover(buffer.DecodedSize(c.out)) {
		return event{}
	}
	var e event
	if json.Unmarshal(textfile.Decode(c.out), &e, lenient) != nil || e.SessionID == "" {
		return event{}
	}
	return e
}

// condenser collects JSON, with the middle of each long string replaced by a hash.
// Payloads are large because they quote files and output. The hash still tells
// one call from another, and the two ends say whether a call failed.
type condenser struct {
	hold     buffer.Hold
	out      []byte
	inString bool
	escape   int // bytes still to come of an escape
	// Offsets in out, within the current string. None splits a character.
	start   int // of its text
	headEnd int // or 0 while it is shorter than headSize
	cut     int // tailSize further on, or 0
}

// Write fails only for lack of room. Past the limit it discards, so that the sender
// can finish and read its answer; what was collected by then does not parse.
func (c *condenser) Write(p []byte) (int, error) {
	if len(c.out) > maxCondensed {
		return len(p), nil
	}
	if !c.hold.Cover(2 * int64(len(c.out))) { // append's growth, and the event's copy
		return 0, buffer.ErrNoRoom
	}
	for _, b := range p {
		if c.inString {
			c.readInString(b)
		} else if b == '"' {
			c.inString, c.start, c.headEnd, c.cut = true, len(c.out)+1, 0, 0
		}
		c.out = append(c.out, b)
	}
	return len(p), nil
}

func (c *condenser) readInString(b byte) {
	switch {
	case c.escape == 1 && b == 'u':
		c.escape = 4
	case c.escape > 0:
		c.escape--
	case b == '"':
		c.inString = false
	default:
		if utf8.RuneStart(b) {
			c.shorten()
		}
		if b == '\\' {
			c.escape = 1
		}
	}
}

// shorten is called between two characters. Each time the string has grown by tailSize,
// all that lies between its head and that new tail is replaced by its hash.
func (c *condenser) shorten() {
	if c.headEnd == 0 && len(c.out)-c.start >= headSize {
		c.headEnd = len(c.out)
	}
	if c.headEnd == 0 || len(c.out)-max(c.headEnd, c.cut) < tailSize {
		return
	}
	if c.cut != 0 {
		sum := sha256.Sum256(c.out[c.headEnd:c.cut])
		tail := c.out[c.cut:]
		c.out = append(hex.AppendEncode(c.out[:c.headEnd], sum[:]), tail...)
	}
	c.cut = len(c.out)
}

// textOf reads a tool's output: a string, a part with text, or a list of those.
func textOf(content jsontext.Value) string {
	var list []jsontext.Value
	if json.Unmarshal(content, &list, lenient) != nil {
		list = []jsontext.Value{content}
	}
	var lines []string
	for _, item := range list {
		var part struct {
			Text string `json:"text"`
		}
		if json.Unmarshal(item, &part.Text, lenient) == nil || json.Unmarshal(item, &part, lenient) == nil {
			lines = append(lines, part.Text)
		}
	}
	return strings.Join(lines, "\n")
}
