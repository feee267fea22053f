package panel

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"strings"
)

//go:embed page
var pageFiles embed.FS

// newPage returns the panel as one document, and the Content-Security-Policy that
// lets its own script and styles run and nothing else.
func newPage() (html []byte, policy string) {
	style, script := joinFiles("page.css"), joinFiles("dom.js", "views.js", "upstreams.js", "search.js", "main.js")
	html = []byte(strings.NewReplacer("/* styles */", style, "/* script */", script).Replace(joinFiles("page.html")))
	return html, "default-src 'none'; script-src " + hashSource(script) + "; style-src " + hashSource(style) +
		"; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" +
		"; require-trusted-types-for 'script'"
}

func joinFiles(names ...string) (text string) {
	for _, name := range names {
		file, _ := pageFiles.ReadFile("page/" + name)
		text += string(file)
	}
	// A browser hashes the text after turning CRLF, as a Windows checkout has it, into LF.
	return strings.ReplaceAll(text, "\r\n", "\n")
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
