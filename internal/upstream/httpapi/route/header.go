package route

import (
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"toolproxy/internal/jsontree"
)

func (r *Route) header(arguments value, reserved Reserved) (http.Header, error) {
	var header http.Header
	for p, m := range r.placed(arguments) {
		var name, content string
		switch {
		case m.Value.Kind == jsontree.Null:
			continue
		case p.In == InHeader && !reserved.HasHeader(p.Name):
			name, content = p.Name, join(p, m.Value, verbatim)
		case p.In == InCookie && !reserved.HasCookies():
			name, content = "Cookie", p.Name+"="+join(p, m.Value, escapeCookie)
			if earlier := header.Get(name); earlier != "" {
				content = earlier + "; " + content
			}
		default:
			continue
		}
		if !httpguts.ValidHeaderFieldValue(content) {
			return nil, fmt.Errorf("the argument %q goes in a header, so it cannot hold a line break or a control character", m.Name)
		}
		if header == nil {
			header = http.Header{}
		}
		header.Set(name, content)
	}
	return header, nil
}

// escapeCookie escapes only what a cookie cannot hold, so that base64 and
// other tokens arrive as they are.
func escapeCookie(s string) string {
	var b strings.Builder
	for _, c := range []byte(s) {
		if c <= ' ' || c >= 0x7f || strings.ContainsRune(`",;\`, rune(c)) {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}
