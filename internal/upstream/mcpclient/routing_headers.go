package mcpclient

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"golang.org/x/net/http/httpguts"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/mcpwire"
)

// headerArguments gives, for each header that a tool's schema asks for, the path of its argument.
type headerArguments map[string][]string

// setRoutingHeaders repeats parts of a sessionless request in headers, for a gateway to route by.
func (s *session) setRoutingHeaders(header http.Header, x *exchange) {
	header.Set("Mcp-Method", x.method)
	if name := cmp.Or(x.params.Text("name"), x.params.Text("uri"), x.params.Text("taskId")); name != "" {
		header.Set("Mcp-Name", headerValue(name))
	}
	if x.method != mcpwire.CallTool {
		return
	}
	for name, path := range s.client.list.Load().headers[x.params.Text("name")] {
		parent, last := x.params.Object("arguments"), path[len(path)-1]
		for _, member := range path[:len(path)-1] {
			parent = parent.Object(member)
		}
		switch value := parent[last]; value.Kind() {
		case '"':
			header.Set(name, headerValue(parent.Text(last)))
		case 't', 'f':
			header.Set(name, string(value))
		case '0':
			number, _ := strconv.ParseFloat(string(value), 64) // 1.0 and 1e3 are integers too
			header.Set(name, strconv.FormatFloat(number, 'f', -1, 64))
		}
	}
}

var unfitForHeader = regexp.MustCompile(`[^ -~]|^ | $|^=\?base64\?.*\?=$`)

func headerValue(text string) string {
	if unfitForHeader.MatchString(text) {
		return "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
	}
	return text
}

// collect adds the properties of a schema that have an x-mcp-header.
func (h headerArguments) collect(schema *jsontree.Value, path []string) error {
	for _, property := range schema.Get("properties").Members() {
		own := append(slices.Clip(path), property.Name)
		if mark := property.Value.Get("x-mcp-header"); mark != nil {
			name := http.CanonicalHeaderKey("Mcp-Param-" + mark.Scalar())
			isSimple := slices.Contains([]string{"string", "integer", "boolean"}, property.Value.Get("type").Scalar())
			if !isSimple || !httpguts.ValidHeaderFieldName(mark.Scalar()) || h[name] != nil {
				return errors.New("an x-mcp-header must be a header's name, used once, on a string, an integer or a boolean")
			}
			h[name] = own
		}
		if err := h.collect(property.Value, own); err != nil {
			return err
		}
	}
	return nil
}
