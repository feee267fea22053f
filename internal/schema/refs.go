package schema

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/jsontree"
)

// maxCopiedBytes bounds the definitions that Normalize makes from other parts of a schema.
const maxCopiedBytes = 1 << 20

// Resolve returns what a reference such as "#/$defs/a%20b" points to in document, or nil.
func Resolve(document *jsontree.Value, ref string) *jsontree.Value {
	pointer, local := strings.CutPrefix(ref, "#")
	if !local {
		return nil
	}
	if unescaped, err := url.PathUnescape(pointer); err == nil {
		pointer = unescaped
	}
	return document.At(pointer)
}

// Target returns the schema in root that the $ref of s points to, or nil.
func Target(root, s *jsontree.Value) *jsontree.Value { return Resolve(root, s.Get("$ref").Scalar()) }

// reference is a schema with a $ref.
type reference struct {
	from *jsontree.Value
	path string
	base *url.URL
}

// identify notes the names by which a $ref can reach s, and returns the base URL inside it.
func (n *normalizer) identify(s *jsontree.Value, base *url.URL) *url.URL {
	id := cmp.Or(s.Get("$id").Scalar(), s.Get("id").Scalar())
	resource, fragment, _ := strings.Cut(id, "#")
	if inner, err := base.Parse(resource); err == nil && resource != "" {
		base = inner
	}
	if (resource != "" || s == n.root) && n.identified[base.String()] == nil {
		n.identified[base.String()] = s
	}
	for _, anchor := range []string{fragment, s.Get("$anchor").Scalar(), s.Get("$dynamicAnchor").Scalar()} {
		if anchor != "" && !strings.HasPrefix(anchor, "/") { // generators write "#/properties/name", which says nothing
			n.identified[base.String()+"#"+anchor] = s
		}
	}
	return base
}

// target finds the schema that r means. A pointer is followed through the schema
// as it was written, since modernizing has moved parts.
func (n *normalizer) target(r reference) (target *jsontree.Value, inside bool) {
	resource, fragment, _ := strings.Cut(r.from.Get("$ref").Text, "#")
	base, err := r.base.Parse(resource)
	if err != nil || n.identified[base.String()] == nil {
		return nil, false
	}
	if fragment != "" && fragment[0] != '/' {
		return n.identified[base.String()+"#"+fragment], true
	}
	for _, target = range []*jsontree.Value{n.identified[base.String()], n.root} { // some mean the root, whatever the $id
		for _, step := range strings.Split(fragment, "/")[1:] {
			target = Resolve(cmp.Or(n.written[target], target), "#/"+step)
		}
		if isSchema(target) {
			return target, true
		}
	}
	return nil, true
}

var notInName = regexp.MustCompile(`[^\w.-]+`)

// linkRefs points every $ref at the root or at one of the root's definitions,
// adding its target to those if need be. So no later change breaks a reference.
func (n *normalizer) linkRefs() {
	links := map[*jsontree.Value]string{n.root: "#"}
	for _, keyword := range []string{"$defs", "definitions"} {
		for _, m := range n.root.Get(keyword).Members() {
			links[m.Value] = definitionRef(keyword, m.Name)
		}
	}
	budget := maxCopiedBytes
	for i := 0; i < len(n.refs); i++ { // a target outside the keywords brings more references
		r := n.refs[i]
		ref := r.from.Get("$ref").Text
		target, inside := n.target(r)
		if _, linked := links[target]; target != nil && !linked && budget > 0 {
			n.visit(target, r.path+"$ref.", r.base, 0)
			budget -= target.Size(budget)
			links[target] = define(n.root, path.Base(ref), target)
		}
		switch link := links[target]; {
		case !inside:
			n.fail(r.path, "$ref: %.200q leads outside the schema; copy what it names into $defs", ref)
			r.from.Delete("$ref")
		case link == "":
			n.fail(r.path, "$ref: %.200q points at no schema", ref)
			r.from.Delete("$ref")
		default:
			r.from.Set("$ref", jsontree.NewString(link))
		}
	}
}

// define adds s to the root's $defs under a free name, and returns its $ref.
func define(root *jsontree.Value, name string, s *jsontree.Value) string {
	name = cmp.Or(notInName.ReplaceAllString(name, ""), "schema")
	definitions := cmp.Or(root.Get("$defs"), jsontree.NewObject())
	for definitions.Has(name) {
		name += "_" + strconv.Itoa(definitions.Len())
	}
	root.Set("$defs", definitions.Set(name, s))
	return definitionRef("$defs", name)
}

func definitionRef(keyword, name string) string {
	fragment := url.URL{Fragment: string(jsontext.Pointer("").AppendToken(keyword).AppendToken(name))}
	return "#" + fragment.EscapedFragment()
}

// DropUnusedDefinitions removes the definitions of a normal schema that nothing refers to.
func DropUnusedDefinitions(root *jsontree.Value) {
	body := jsontree.NewObject(root.Members()...)
	body.Delete("$defs", "definitions")
	used := map[*jsontree.Value]bool{root: true}
	for queue := []*jsontree.Value{body}; len(queue) > 0; queue = queue[1:] {
		Walk(queue[0], func(s *jsontree.Value, _ int) {
			if target := Target(root, s); target != nil && !used[target] {
				used[target] = true
				queue = append(queue, target)
			}
		})
	}
	for _, keyword := range []string{"$defs", "definitions"} {
		root.Get(keyword).DeleteFunc(func(m jsontree.Member) bool { return !used[m.Value] })
		if root.Get(keyword).Len() == 0 {
			root.Delete(keyword)
		}
	}
}

// CutLoops removes each $ref that closes a loop of references and parts, and
// returns the schemas that lost one. OpenAPI documents have such loops, as when a
// Pet is one of Cat or Dog, and a Cat is all of Pet.
func CutLoops(root *jsontree.Value, partsOf func(*jsontree.Value) []*jsontree.Value) map[*jsontree.Value]bool {
	cut, open, seen := map[*jsontree.Value]bool{}, map[*jsontree.Value]bool{}, map[*jsontree.Value]bool{}
	var search func(s *jsontree.Value)
	search = func(s *jsontree.Value) {
		if s == nil || seen[s] {
			return
		}
		open[s], seen[s] = true, true
		if open[Target(root, s)] {
			s.Delete("$ref")
			cut[s] = true
		}
		for _, next := range append(partsOf(s), Target(root, s)) {
			search(next)
		}
		open[s] = false
	}
	Walk(root, func(s *jsontree.Value, _ int) { search(s) })
	return cut
}

// inliner hands out copies of what references point to. References may loop or
// multiply, so it bounds them.
type inliner struct {
	root   *jsontree.Value
	open   map[*jsontree.Value]bool
	budget int
}

func newInliner(root *jsontree.Value) *inliner {
	return &inliner{root: root, open: map[*jsontree.Value]bool{root: true}, budget: maxCopiedBytes}
}

// take removes the $ref of s and returns a copy of its target. Until done is
// called, another take of that target returns nil, which ends a loop.
func (in *inliner) take(s *jsontree.Value) (target *jsontree.Value, done func()) {
	target = Target(in.root, s)
	s.Delete("$ref")
	if target == nil || in.open[target] || in.budget < 0 {
		return nil, func() {}
	}
	original := target
	in.budget -= original.Size(in.budget)
	in.open[original] = true
	return original.Clone(), func() { delete(in.open, original) }
}
