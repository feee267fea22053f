package route

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"toolproxy/internal/jsontree"
)

// template is a path and its own query, cut at each {name}.
type template struct {
	path, query []piece
	parameters  []Parameter // one for each {name}
	queryNames  []string
}

// piece is escaped text, or a {name} when parameter is set.
type piece struct {
	text      string
	parameter *Parameter
}

func parseTemplate(text string, described []Parameter) (t template, err error) {
	path, query, _ := strings.Cut(text, "?")
	if scheme, _, ok := strings.Cut(path, "://"); ok && !strings.Contains(scheme, "/") {
		return t, fmt.Errorf("the path is a whole %s URL; give only what follows the upstream's url", scheme)
	}
	if strings.Contains(text, "#") {
		return t, fmt.Errorf("the path holds a #, which is never sent; write %s for the character", "%23")
	}
	if err := checkSegments(path); err != nil {
		return t, err
	}
	if path != "" && path[0] != '/' {
		path = "/" + path
	}
	if t.path, err = t.parsePieces(path, described); err != nil || query == "" {
		return t, err
	}
	for pair := range strings.SplitSeq(query, "&") {
		name, _, _ := strings.Cut(pair, "=")
		if strings.Contains(name, "{") {
			return t, fmt.Errorf("in the path's query, a {name} can only be a value, as in ?q={name}, but found %q", name)
		}
		name, _ = url.QueryUnescape(escapeLiteral(name))
		t.queryNames = append(t.queryNames, name)
	}
	t.query, err = t.parsePieces(query, described)
	return t, err
}

func checkSegments(path string) error {
	for segment := range strings.SplitSeq(strings.ReplaceAll(strings.ToLower(path), "%2e", "."), "/") {
		if segment == "." || segment == ".." {
			return fmt.Errorf("the path holds the segment %q; it must stay under the upstream's url", segment)
		}
	}
	return nil
}

func (t *template) parsePieces(text string, described []Parameter) (pieces []piece, err error) {
	for text != "" {
		literal, rest, opened := strings.Cut(text, "{")
		name, after, closed := strings.Cut(rest, "}")
		if strings.Contains(literal, "}") || opened && (!closed || name == "" || strings.ContainsAny(name, "{/")) {
			return nil, fmt.Errorf("the path has a brace that is not part of a {name}: %q", text)
		}
		if literal != "" {
			pieces = append(pieces, piece{text: escapeLiteral(literal)})
		}
		if opened {
			p := PathParameter(described, name)
			pieces, t.parameters = append(pieces, piece{parameter: &p}), append(t.parameters, p)
		}
		text = after
	}
	return pieces, nil
}

// PathParameter returns the parameter that fills a {name}. If none is described, the argument of that name does.
func PathParameter(described []Parameter, name string) Parameter {
	if i := slices.IndexFunc(described, func(p Parameter) bool { return p.In == InPath && p.Name == name }); i >= 0 {
		return described[i]
	}
	return Parameter{Argument: name, Name: name, In: InPath}
}

var escapedTwice = regexp.MustCompile(`%25([0-9a-fA-F]{2})`)

// escapeLiteral escapes what a URL cannot hold, and keeps escapes as written.
func escapeLiteral(text string) string {
	return escapedTwice.ReplaceAllString(Escape(text, " \"%<>\\^`|"), "%$1")
}

// fill puts the arguments in the places of the {name}s.
func fill(pieces []piece, arguments value, spell func(Parameter, value) (string, error)) (string, error) {
	if len(pieces) == 1 && pieces[0].parameter == nil {
		return pieces[0].text, nil
	}
	filled := make([]byte, 0, 128)
	for _, p := range pieces {
		if p.parameter == nil {
			filled = append(filled, p.text...)
			continue
		}
		v := arguments.Get(p.parameter.Argument)
		if v == nil || v.Kind == jsontree.Null {
			return "", fmt.Errorf("the argument %q is required", p.parameter.Argument)
		}
		text, err := spell(*p.parameter, v)
		if err != nil {
			return "", err
		}
		filled = append(filled, text...)
	}
	return string(filled), nil
}

// segment spells a path argument.
func segment(p Parameter, v value) (string, error) {
	if p.Style == Plain && isNested(v) {
		return "", fmt.Errorf("the argument %q must be a string, a number or a boolean", p.Argument)
	}
	text := join(p, v, url.PathEscape)
	if p.Style == AllowReserved {
		return segments(p, strings.Split(strings.TrimPrefix(text, "%2F"), "%2F"))
	}
	switch {
	case text == "" || text == "." || text == "..":
		return "", fmt.Errorf(`the argument %q goes in the path, so it cannot be empty, "." or ".."`, p.Argument)
	case p.Style == Label:
		return "." + text, nil
	case p.Style == Matrix && p.Explode && v.Kind == jsontree.Object:
		return ";" + text, nil
	case p.Style == Matrix:
		return ";" + url.PathEscape(p.Name) + "=" + text, nil
	}
	return text, nil
}

// segments joins the escaped parts of a path argument that keeps its slashes.
// It may end in one, as a folder's name does.
func segments(p Parameter, parts []string) (string, error) {
	for i, part := range parts {
		// Some servers take a backslash for a slash.
		hasDots := slices.ContainsFunc(strings.Split(part, "%5C"), func(s string) bool { return s == "." || s == ".." })
		if hasDots || part == "" && (i == 0 || i < len(parts)-1) {
			return "", fmt.Errorf(`the argument %q goes in the path, so no part of it can be empty, "." or ".."`, p.Argument)
		}
	}
	return strings.Join(parts, "/"), nil
}
