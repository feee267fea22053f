package route

import (
	"net/url"
	"strings"

	"toolproxy/internal/jsontree"
)

type (
	value  = *jsontree.Value
	member = jsontree.Member
)

func isNested(v value) bool { return v.Is(jsontree.Object, jsontree.Array) }

// text is a string's content, and the JSON of any other value.
func text(v value) string {
	if isNested(v) {
		return string(v.JSON())
	}
	return v.Text
}

func verbatim(s string) string { return s }

// join spells a value as one string, in the parameter's style.
func join(p Parameter, v value, escape func(string) string) string {
	if p.Style == JSONText {
		return escape(string(v.JSON()))
	}
	if !isNested(v) {
		return escape(text(v))
	}
	separator := p.separator(v, escape)
	assign := separator
	if p.Explode {
		assign = "="
	}
	var parts []string
	for _, m := range v.Children() {
		switch {
		case m.Value.Kind == jsontree.Null:
		case v.Kind == jsontree.Object:
			parts = append(parts, escape(m.Name)+assign+escape(text(m.Value)))
		default:
			parts = append(parts, escape(text(m.Value)))
		}
	}
	return strings.Join(parts, separator)
}

func (p Parameter) separator(v value, escape func(string) string) string {
	switch {
	case p.Style == SpaceDelimited:
		return escape(" ")
	case p.Style == PipeDelimited:
		return escape("|")
	case p.Style == TabDelimited:
		return escape("\t")
	case p.Style == Label && p.Explode:
		return "."
	case p.Style == Matrix && p.Explode && v.Kind == jsontree.Array:
		return ";" + url.PathEscape(p.Name) + "="
	case p.Style == Matrix && p.Explode:
		return ";"
	}
	return ","
}

// escapeQuery returns how the parameter's values are escaped in a query or a form.
func (p Parameter) escapeQuery() func(string) string {
	if p.Style == AllowReserved {
		return func(s string) string { return reservedCharacters.Replace(escapeQuery(s)) }
	}
	return escapeQuery
}

// reservedCharacters restores those of RFC 3986 that cannot end or split a value.
var reservedCharacters = strings.NewReplacer("%3A", ":", "%2F", "/", "%3F", "?", "%40", "@", "%21", "!", "%24", "$",
	"%27", "'", "%28", "(", "%29", ")", "%2A", "*", "%2C", ",", "%3D", "=")

// escapeQuery writes a space as %20, which every server reads; not all read "+".
func escapeQuery(s string) string {
	return strings.ReplaceAll(url.QueryEscape(s), "+", "%20")
}
