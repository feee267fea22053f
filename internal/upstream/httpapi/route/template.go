package route

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"toolproxy/internal/jsontree"
)

// template is a path and its own query, cut at each {name}.
type template struct {
	path, query []piece
	queryNames  []string
}

// piece is escaped text, or a {name} when parameter is set.
type piece struct {
	text      string
	parameter *Parameter
}

func parseTemplate(text string, parameters []Parameter) (t template, err error) {
	path, query, _ := strings.Cut(text, "?")
	if err := checkPath(path, text); err != nil {
		return t, err
	}
	if path != "" && path[0] != '/' {
		path = "/" + path
	}
	if t.path, err = parsePieces(path, parameters); err != nil {
		return t, err
	}
	if query == "" {
		return t, nil
	}
	for pair := range strings.SplitSeq(query, "&") {
		name, _, _ := strings.Cut(pair, "=")
		if strings.Contains(name, "{") {
			return t, fmt.Errorf("in the path's query, a {name} can only be a value, as in ?q={name}, but found %q", name)
		}
		name, _ = url.QueryUnescape(escapeLiteral(name))
		t.queryNames = append(t.queryNames, name)
	}
	t.query, err = parsePieces(query, parameters)
	return t, err
}

func checkPath(path, whole string) error {
	if scheme, _, ok := strings.Cut(path, "://"); ok && !strings.Contains(scheme, "/") {
		return fmt.Errorf("the path is a whole %s URL; give only what follows the upstream's url", scheme)
	}
	if strings.Contains(whole, "#") {
		return fmt.Errorf("the path holds a #, which is never sent; write %s for the character", "%23")
	}
	return checkSegments(path)
}

func checkSegments(path string) error {
	for segment := range strings.SplitSeq(strings.ReplaceAll(strings.ToLower(path), "%2e", "."), "/") {
		if segment == "." || segment == ".." {
			return fmt.Errorf("the path holds the segment %q; it must stay under the upstream's url", segment)
		}
	}
	return nil
}

func parsePieces(text string, parameters []Parameter) ([]piece, error) {
	var pieces []piece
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
			p := Parameter{Argument: name, Name: name, In: InPath}
			if i := slices.IndexFunc(parameters, func(p Parameter) bool { return p.In == InPath && p.Name == name }); i >= 0 {
				p = parameters[i]
			}
			pieces = append(pieces, piece{parameter: &p})
		}
		text = after
	}
	return pieces, nil
}

// escapeLiteral escapes what a URL cannot hold, and keeps escapes as written.
func escapeLiteral(text string) string {
	var b strings.Builder
	for i, c := range []byte(text) {
		keep := c > ' ' && c < 0x7f && !strings.ContainsRune("\"<>\\^`|", rune(c))
		if c == '%' {
			_, err := url.PathUnescape(text[i:min(i+3, len(text))])
			keep = err == nil
		}
		if keep {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	return b.String()
}

func (t template) parameters() []Parameter {
	var found []Parameter
	for _, p := range slices.Concat(t.path, t.query) {
		if p.parameter != nil {
			found = append(found, *p.parameter)
		}
	}
	return found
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

// fillPath checks the whole, since a value that ends in a slash could make a
// segment of the dots that follow it.
func (t template) fillPath(arguments value) (string, error) {
	path, err := fill(t.path, arguments, segment)
	if err == nil && len(t.path) > 1 {
		err = checkSegments(path)
	}
	return path, err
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

func queryValue(p Parameter, v value) (string, error) {
	return join(p, v, escapeQuery), nil
}
