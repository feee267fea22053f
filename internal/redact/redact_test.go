package redact

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestMasksEverySpelling(t *testing.T) {
	r := New("sk/live+abc=123", "short", "1234567890")
	for _, c := range []struct{ name, in, want string }{
		{"plain", `bad key sk/live+abc=123!`, `bad key [redacted]!`},
		{"in a query", `GET /?k=sk%2Flive%2Babc%3D123`, `GET /?k=[redacted]`},
		{"escaped slash", `{"k": "sk\/live+abc=123"}`, `{"k": "[redacted]"}`},
		{"unicode escapes", `{"k":"x sk/live\u002Babc\u003d123"}`, `{"k":"x [redacted]"}`},
		{"as a name", `{"sk/live+abc=123":1}`, `{"[redacted]":1}`},
		{"as a number", `{"k":1234567890, "n":9007199254740993}`, `{"k":"[redacted]", "n":9007199254740993}`},
		{"base64", `Basic c2svbGl2ZSthYmM9MTIz`, `Basic [redacted]`},
		{"base64 of a whole header", `QmVhcmVyIHNrL2xpdmUrYWJjPTEyMw==`, `QmVhcmVyIH[redacted]w==`},
		{"slash kept", `k=sk/live%2Babc%3D123`, `k=[redacted]`},
		{"lower-case hex", `k=sk%2flive%2babc%3d123`, `k=[redacted]`},
		{"escaped twice", `k=sk%252Flive%252Babc%253D123`, `k=[redacted]`},
		{"HTML entities", `<p>sk&#x2F;live&plus;abc&#61;123</p>`, `<p>[redacted]</p>`},
		{"JSON within JSON", `{"k":"{\"k\":\"sk\\/live+abc=123\"}"}`, `{"k":"{\"k\":\"[redacted]\"}"}`},
		{"another key", `sk/live+abc=124`, `sk/live+abc=124`},
		{"cut-off JSON", `{"k":"sk/live+abc=123","a":[`, `{"k":"[redacted]","a":[`},
		{"too short to be one", `a short word`, `a short word`},
		{"harmless escapes stay", `{"a":"\u00e9"}`, `{"a":"\u00e9"}`},
	} {
		if got := string(r.JSON([]byte(c.in))); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestARotatedCredentialStaysMasked(t *testing.T) {
	r := New("the-old-secret")
	r.Configure([]string{"the-new-secret"})
	if got := r.String("the-old-secret the-new-secret"); got != Mask+" "+Mask {
		t.Errorf("got %q", got)
	}
}

func TestOneUpstreamsTokensDoNotPushOutAnothers(t *testing.T) {
	r := New("configured-secret")
	r.Learn("steady", "the-steady-token")
	for i := range 500 {
		r.Learn("restless", fmt.Sprintf("token-%06d", i))
	}
	if known := len(r.known()); known != 2+maxTokensPerOwner {
		t.Errorf("remembers %d credentials", known)
	}
	if got := r.String("configured-secret the-steady-token token-000499"); got != Mask+" "+Mask+" "+Mask {
		t.Errorf("got %q", got)
	}
}

func FuzzJSON(f *testing.F) {
	f.Add("a b/ü&\"\\<key>", `{"a":["x\u00e9",1]}`)
	f.Add("12345678", `[123456789, "12345678`)
	f.Add("a\bcontrol\fkey", "")
	f.Fuzz(func(t *testing.T, secret, text string) {
		if len(secret) > 512 {
			t.Skip("a long secret that is all punctuation takes seconds to find in itself")
		}
		r := New(secret)
		if masked := jsontext.Value(r.JSON([]byte(text))); jsontext.Value(text).IsValid() && !masked.IsValid(jsontext.AllowDuplicateNames(true)) {
			t.Errorf("valid JSON became %s", masked)
		}
		quoted, err := jsontext.AppendQuote(nil, secret)
		if err == nil && len(secret) >= MinLength && !bytes.Contains(r.JSON(quoted), []byte(Mask)) {
			t.Errorf("%s is not masked", quoted)
		}
	})
}

func TestACallersRedactorKnowsWhatItsParentLearnsLater(t *testing.T) {
	shared := New()
	own := shared.With("callers-secret")
	before := own.String("callers-secret with-callers-secret")
	shared.Learn("api", "with-callers-secret")
	if after := own.String("callers-secret with-callers-secret"); before != Mask+" with-"+Mask || after != Mask+" "+Mask {
		t.Errorf("got %q, and then %q", before, after)
	}
	if got := shared.String("callers-secret"); got != "callers-secret" {
		t.Errorf("the parent made %q of a caller's credential", got)
	}
}
