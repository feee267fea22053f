package httpapi

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/route"
	"toolproxy/internal/tool"
)

// maxLinkBytes bounds the upstream's text in a notice. Cursors can be long.
const maxLinkBytes = 4 << 10

var (
	link         = regexp.MustCompile(`<([^>]*)>((?:[^"<]|"[^"]*")*)`)
	linkRelation = regexp.MustCompile(`(?i);\s*rel\s*=\s*(?:"([^"]*)"|'?([^\s;,']+))`)
	wholeNumber  = regexp.MustCompile(`^(0|[1-9]\d{0,14})$`)
)

// nextPage returns the target of the reply's rel="next" link (RFC 8288), or nil.
func nextPage(reply *http.Response) *url.URL {
	for _, header := range reply.Header["Link"] {
		for _, match := range link.FindAllStringSubmatch(header, -1) {
			relation := linkRelation.FindStringSubmatch(match[2])
			if relation != nil && slices.Contains(strings.Fields(strings.ToLower(relation[1]+relation[2])), "next") {
				target, _ := reply.Request.URL.Parse(match[1]) // nil if it is malformed
				return target
			}
		}
	}
	return nil
}

// pagingNotice tells the model that there is a next page, and which arguments
// ask for it. The link itself is never fetched.
func (r *httpRequest) pagingNotice(reply *http.Response) string {
	next := nextPage(reply)
	if next == nil {
		return ""
	}
	const more = tool.MoreResults
	if r.tool.Effect != tool.Read {
		return more + " than these." // no advice that would repeat a write
	}
	var changes []route.Change
	if len(next.RequestURI()) <= maxLinkBytes {
		changes = r.tool.Route.ChangesFor(&r.url, next, r.api.reserved)
	}
	changed, dropped := jsontree.NewObject(), jsontree.NewArray()
	schema, _ := jsontree.Parse(r.tool.InputSchema)
	for _, change := range changes {
		if schema.Get("additionalProperties").Is(jsontree.False) && !schema.Get("properties").Has(change.Argument) {
			continue // the call would be refused
		}
		if change.Values == nil {
			dropped.Append(jsontree.NewString(change.Argument))
		} else {
			changed.Set(change.Argument, argumentValue(change, schema.Get("properties").Get(change.Argument)))
		}
	}
	advice := string(r.api.options.Redactor.JSON(changed.JSON()))
	if changed.Len() == 0 {
		return more + ", but no argument of this tool asks for the next page."
	}
	if dropped.Len() > 0 {
		advice += ", and without " + strings.Trim(string(dropped.JSON()), "[]")
	}
	return more + ". For the next page, send the same call with " + advice + "."
}

// argumentValue spells a change in the type that the argument's schema asks for.
func argumentValue(change route.Change, schema *jsontree.Value) *jsontree.Value {
	types := schema.Get("type").Strings()
	if text := change.Values[0]; len(change.Values) == 1 && !slices.Contains(types, "array") {
		if !slices.Contains(types, "string") && (wholeNumber.MatchString(text) || text == "true" || text == "false") {
			return jsontree.NewLiteral(text)
		}
		return jsontree.NewString(text)
	}
	return jsontree.NewStrings(change.Values...)
}
