package passthrough

import (
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"toolproxy/internal/route"
	"toolproxy/internal/tool"
)

// A server that decodes and cleans the path finds it under the base, and not at an excluded route.
// The routes are built by hand: with the catalog linked in, each input would cost a scan of all its coverage counters.
func FuzzAcceptedPaths(f *testing.F) {
	for _, seed := range []string{"items/1", "a/%2e%2e/b", "items/./export", "x//items/export/", "%69tems%2fexport", "a\\..\\b", "items/;/export"} {
		f.Add(seed)
	}
	get := func(name, path string) Operation {
		return Operation{Tool: name, Route: &route.Route{Spec: route.Spec{Method: "GET", Path: path}}}
	}
	routes := NewRoutes([]Operation{get("list", "/items"), get("get", "/items/{id}"), get("", "/items/export"), get("tags", "/items/{id}/tags")}, false)
	f.Fuzz(func(t *testing.T, escaped string) {
		decoded, err := url.PathUnescape(escaped)
		if _, failure := routes.Find(&tool.HTTPRequest{Method: "GET", Path: "/" + escaped}, &tool.Client{}); failure != nil || err != nil {
			return
		}
		seen := filepath.ToSlash(filepath.Clean("/base/"+strings.ReplaceAll(decoded, `\`, "/"))) + "/"
		if !strings.HasPrefix(seen, "/base/") || strings.EqualFold(seen, "/base/items/export/") {
			t.Errorf("%q is let through, and reaches %q", escaped, seen)
		}
	})
}
