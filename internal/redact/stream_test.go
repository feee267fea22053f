package redact

import (
	"encoding/base64"
	"io"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAStreamIsMaskedWhereverItIsCut(t *testing.T) {
	const plain, odd = "sk-0123456789abcdef", "pa/ss+word=0123"
	r, random := New(plain, odd), rand.New(rand.NewPCG(1, 2))
	words := []string{plain, odd, url.QueryEscape(odd), base64.StdEncoding.EncodeToString([]byte(plain)), "sk-0123", "pa/", "data: é", "\n", " "}
	for range 500 {
		var text string
		for range random.IntN(12) {
			text += words[random.IntN(len(words))] + " "
		}
		inPieces := func() io.Reader {
			var pieces []io.Reader
			for rest := text; rest != ""; {
				size := min(len(rest), 1+random.IntN(20))
				pieces, rest = append(pieces, strings.NewReader(rest[:size])), rest[size:]
			}
			return io.MultiReader(pieces...)
		}
		if got, _ := io.ReadAll(r.Stream(inPieces(), false)); string(got) != r.String(text) {
			t.Fatalf("%q became %q", text, got)
		}
		if got, _ := io.ReadAll(r.Stream(inPieces(), true)); len(got) != len(text) || r.finds(got) {
			t.Fatalf("with its length kept, %q became %q", text, got)
		}
	}
}

func TestAStreamHoldsBackOnlyWhatMayBeACredential(t *testing.T) {
	for text, want := range map[string]string{"data: sk-01\n\n": "data: sk-01\n\n", "a word": "a word", "key sk-01": "key "} {
		source := io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrUnexpectedEOF))
		if got, err := io.ReadAll(New("sk-0123456789").Stream(source, false)); string(got) != want || err == nil {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}
