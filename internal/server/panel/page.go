package panel

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"strings"
)

var (
	//go:embed page/page.html
	markup string
	//go:embed page/page.css
	styles string
	//go:embed page/dom.js
	domScript string
	//go:embed page/views.js
	viewsScript string
	//go:embed page/upstreams.js
	upstreamsScript string
	//go:embed page/search.js
	searchScript string
	//go:embed page/main.js
	mainScript string
)

// page is the panel as one document, and the Content-Security-Policy that lets
// its own script and styles run and nothing else.
type page struct {
	html   []byte
	policy string
}

func newPage() page {
	// A browser hashes the text after turning CRLF, as a Windows checkout has it, into LF.
	style := strings.ReplaceAll(styles, "\r\n", "\n")
	script := strings.ReplaceAll(domScript+viewsScript+upstreamsScript+searchScript+mainScript, "\r\n", "\n")
	return page{
		html: []byte(strings.NewReplacer("/* styles */", style, "/* script */", script).Replace(markup)),
		policy: "default-src 'none'; script-src " + hashSource(script) + "; style-src " + hashSource(style) +
			"; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" +
			"; require-trusted-types-for 'script'",
	}
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
