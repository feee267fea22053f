package redact

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// credential is a secret, with the ways in which an upstream may echo it.
type credential struct {
	secret   string
	literals [][]byte // itself, and its base64
	// escaped matches it however its punctuation is escaped, and is nil if it has
	// none. It is compiled and run only for text that holds anchor, its longest plain part.
	escaped func() *regexp.Regexp
	anchor  []byte
}

func newCredential(secret string) *credential {
	c := &credential{secret: secret, literals: [][]byte{[]byte(secret)}}
	// Inside longer base64, as after "user:", it may start at any of three offsets.
	// The digits that it shares with its neighbours are left out.
	for offset := range 3 {
		digits := base64.RawStdEncoding.AppendEncode(nil, append(make([]byte, offset), secret...))
		c.literals = append(c.literals, digits[(offset*8+5)/6:(offset+len(secret))*8/6])
	}
	if !strings.ContainsFunc(secret, getsEscaped) || !utf8.ValidString(secret) {
		return c
	}
	for part := range strings.FieldsFuncSeq(secret, getsEscaped) {
		if len(part) > len(c.anchor) {
			c.anchor = []byte(part)
		}
	}
	c.escaped = sync.OnceValue(func() *regexp.Regexp {
		var pattern strings.Builder
		for _, char := range secret {
			pattern.WriteString(spellingsOf(char))
		}
		compiled, _ := regexp.Compile(pattern.String()) // one too long for that is still found as it is
		return compiled
	})
	return c
}

// Holds reports whether text has a secret in it, as it is or with its punctuation escaped.
func Holds(text []byte, secret string) bool {
	mayBeEscaped := strings.ContainsFunc(secret, getsEscaped) && bytes.ContainsAny(text, `%\&+`)
	return len(secret) >= MinLength && (bytes.Contains(text, []byte(secret)) || mayBeEscaped && newCredential(secret).isEscapedIn(text))
}

func getsEscaped(char rune) bool {
	isPlain := 'a' <= char && char <= 'z' || 'A' <= char && char <= 'Z' || '0' <= char && char <= '9' || strings.ContainsRune("-_.", char)
	return !isPlain
}

// spellingsOf is a pattern for one character as a URL, JSON or HTML may write it.
func spellingsOf(char rune) string {
	itself := regexp.QuoteMeta(string(char))
	if !getsEscaped(char) {
		return itself
	}
	var percent strings.Builder
	for _, b := range []byte(string(char)) {
		fmt.Fprintf(&percent, `%%(?:25)?%02x`, b)
	}
	if char == ' ' {
		percent.WriteString(`|\+`)
	} else if char < ' ' {
		percent.WriteString(`|\\[bfnrt]`)
	}
	return fmt.Sprintf(`(?:(?i:%s|\\u%04x|&#x0*%x;|&#0*%d;|&[a-z]{2,8};)|\\*%s)`, percent.String(), char, char, char, itself)
}

func (c *credential) isIn(text []byte) bool {
	return slices.ContainsFunc(c.literals, func(literal []byte) bool { return bytes.Contains(text, literal) }) || c.isEscapedIn(text)
}

func (c *credential) isEscapedIn(text []byte) bool {
	return c.escaped != nil && bytes.Contains(text, c.anchor) && c.escaped() != nil && c.escaped().Match(text)
}

// mask copies text only if the credential is in it. With keepLength, a mask is cut or padded to the length of what it hides.
func (c *credential) mask(text []byte, keepLength bool) []byte {
	cover := func(found []byte) []byte {
		if keepLength {
			return []byte(Mask + strings.Repeat("*", len(found)))[:len(found)]
		}
		return []byte(Mask)
	}
	for _, literal := range c.literals {
		if bytes.Contains(text, literal) {
			text = bytes.ReplaceAll(text, literal, cover(literal))
		}
	}
	if c.isEscapedIn(text) {
		return c.escaped().ReplaceAllFunc(text, cover)
	}
	return text
}
