package redact

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// JSON is Bytes for text that may be JSON. Valid JSON stays valid, even if a
// credential is all digits and came back as a number, and a credential is found
// however its characters are escaped. Other text is masked as by Bytes.
func (r *Redactor) JSON(text []byte) []byte {
	// An escape such as \u0041 could hide an ordinary character from a plain search.
	if r.IsEmpty() || !r.finds(text) && !bytes.Contains(text, []byte(`\u00`)) {
		return text
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var masked, unquoted []byte
	copied := 0
	for {
		var literal jsontext.Value
		var err error
		if kind := decoder.PeekKind(); kind == '"' || kind == '0' {
			literal, err = decoder.ReadValue()
		} else {
			_, err = decoder.ReadToken()
		}
		switch {
		case errors.Is(err, io.EOF) && copied == 0:
			return text
		case errors.Is(err, io.EOF):
			return append(masked, text[copied:]...)
		case err != nil:
			return r.Bytes(text)
		}
		plain := []byte(literal)
		if literal.Kind() == '"' {
			unquoted, _ = jsontext.AppendUnquote(unquoted[:0], literal) // the decoder has checked it
			plain = unquoted
		}
		if len(plain) >= MinLength && r.finds(plain) {
			end := int(decoder.InputOffset())
			masked = append(masked, text[copied:end-len(literal)]...)
			masked, _ = jsontext.AppendQuote(masked, r.Bytes(plain)) // bad UTF-8 is replaced, which will do
			copied = end
		}
	}
}
