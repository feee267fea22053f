// Package openapi turns an OpenAPI 3 or Swagger 2 document into tools.
//
// It walks the document itself, and follows a $ref only when an operation
// needs it. A loader that resolves everything first would let one bad $ref
// refuse the whole document, and would round big integers.
package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/route"
	"toolproxy/internal/schema"
	"toolproxy/internal/tool"
)

// Operation is one method of one path, as a tool.
type Operation struct {
	Name        string // the operationId, or one made of the method and path; unique, but not yet fitted
	Description string
	InputSchema jsontext.Value  // JSON Schema 2020-12, with no $ref that leaves it
	Defaults    *jsontree.Value // an object of the headers to send when a call lacks them, or nil
	Effect      tool.Effect
	Route       *route.Route
	Warnings    []string // worth showing only if the tool is used
	// PromisesJSON says that a good reply is never an HTML page.
	PromisesJSON bool
}

// Skipped is an operation that cannot be a tool.
type Skipped struct {
	Name      string // what its Name would have been; "" for a whole path
	Operation string // for people: the name, method and path
	Reason    string
	// Method and Path are empty for a whole path.
	Method, Path string
}

// Document is what an import found, in the document's order.
type Document struct {
	Operations []Operation
	Skipped    []Skipped
	Warnings   []string
	// BasePath is the path, such as /v1, of the first server that the document
	// names. Calls go to the configured url all the same.
	BasePath string
	Files    []string // what ImportFile read or looked for
}

// maxWork bounds the schema bytes that one document can have us write.
const maxWork = 512 << 20

type importer struct {
	Document
	files    *files
	reserved route.Reserved
	work     int
}

// endpoint is an operation as the document has it. The tree's strings share the
// memory of the whole document, so any that a tool keeps must be cloned.
type endpoint struct {
	name, method, path string
	item, operation    *jsontree.Value
	err                error // why the operation's $ref could not be followed
}

// load imports the document in data. Parameters that reserved supplies are not
// offered to the model. An error means that nothing can be imported.
func load(data []byte, reserved route.Reserved, f *files) (_ *Document, err error) {
	if f.root, err = parse(data); err != nil {
		return nil, err
	}
	if err := checkVersion(f.root); err != nil {
		return nil, err
	}
	f.bytes = len(data)
	im := importer{files: f, reserved: reserved, Document: Document{BasePath: basePath(f.root)}}
	endpoints := im.endpoints()
	im.nameEndpoints(endpoints)
	for _, e := range endpoints {
		if operation, err := im.operation(e); err != nil {
			im.Skipped = append(im.Skipped, Skipped{e.name, fmt.Sprintf("%s (%s %s)", e.name, e.method, e.path), err.Error(), e.method, strings.Clone(e.path)})
		} else {
			im.Operations = append(im.Operations, operation)
		}
	}
	if len(endpoints) == 0 && len(im.Skipped) == 0 {
		im.Warnings = append(im.Warnings, "the document has no operations under paths")
	}
	document := im.Document // a pointer into im would keep the whole tree alive
	return &document, nil
}

func checkVersion(root *jsontree.Value) error {
	version := cmp.Or(root.Get("openapi"), root.Get("swagger"), root.Get("swaggerVersion")).Scalar()
	switch major, _, _ := strings.Cut(version, "."); major {
	case "2", "3":
		return nil
	case "":
		return errors.New(`this is not an OpenAPI document: it has no "openapi" or "swagger" version at its top`)
	}
	return fmt.Errorf("the document's version is %.20q, and only OpenAPI 3 and Swagger 2 can be imported", version)
}

func isSwagger(root *jsontree.Value) bool {
	return strings.HasPrefix(cmp.Or(root.Get("openapi"), root.Get("swagger")).Scalar(), "2")
}

func basePath(root *jsontree.Value) string {
	server, err := url.Parse(cmp.Or(root.Get("basePath"), root.At("/servers/0/url")).Scalar())
	if err != nil || !strings.HasPrefix(server.Path, "/") {
		return ""
	}
	return strings.Clone(strings.TrimRight(server.Path, "/"))
}

func (im *importer) endpoints() []endpoint {
	methods := []string{"GET", "HEAD", "OPTIONS", "PUT", "DELETE", "POST", "PATCH", "TRACE", "QUERY"}
	var endpoints []endpoint
	paths, err := im.files.resolve(im.files.root.Get("paths"))
	if err != nil {
		im.Skipped = append(im.Skipped, Skipped{Operation: "paths", Reason: err.Error()})
	}
	for _, path := range paths.Members() {
		if strings.HasPrefix(path.Name, "x-") {
			continue
		}
		e := endpoint{path: strings.Clone(path.Name)}
		if e.item, err = im.files.resolve(path.Value); err != nil {
			im.Skipped = append(im.Skipped, Skipped{Operation: e.path, Reason: err.Error()})
		}
		for _, m := range e.item.Members() {
			if i := slices.Index(methods, strings.ToUpper(m.Name)); i >= 0 {
				e.method = methods[i]
				e.operation, e.err = im.files.resolve(m.Value)
				endpoints = append(endpoints, e)
			}
		}
	}
	return endpoints
}

var wordInPath = regexp.MustCompile(`[a-zA-Z0-9]+`)

// nameEndpoints gives out the document's own ids first, so that a made-up name
// never takes one of them.
func (im *importer) nameEndpoints(endpoints []endpoint) {
	taken := map[string]bool{"": true}
	for i, e := range endpoints {
		if !taken[e.id()] {
			endpoints[i].name, taken[e.id()] = e.id(), true
		}
	}
	for i, e := range endpoints {
		if e.name != "" {
			continue
		}
		words := wordInPath.FindAllString(strings.ReplaceAll(e.path, "{", "/by/"), -1)
		name := strings.Join(append([]string{strings.ToLower(e.method)}, words...), "_")
		name = unique(name, func(name string) bool { return taken[name] })
		endpoints[i].name, taken[name] = name, true
		if e.id() != "" {
			im.Warnings = append(im.Warnings, fmt.Sprintf("the operationId %q is used twice, so %s %s is named %s", e.id(), e.method, e.path, name))
		}
	}
}

func (im *importer) operation(e endpoint) (Operation, error) {
	if err := e.check(); err != nil {
		return Operation{}, err
	}
	for _, d := range details {
		if im.work > maxWork {
			return Operation{}, fmt.Errorf("the schemas before it already came to %d MiB; split the document", maxWork>>20)
		}
		b := newBuilder(im.files, im.reserved, d)
		schema, r, err := b.build(e)
		im.work += b.spent
		if errors.Is(err, errTooLarge) {
			continue
		}
		if err != nil {
			return Operation{}, err
		}
		return Operation{e.name, e.description(), schema, b.defaults, e.effect(), r, e.warnings(d), e.promisesJSON(im.files.root)}, nil
	}
	return Operation{}, errTooLarge
}

func (e endpoint) id() string {
	return strings.Clone(strings.TrimSpace(e.operation.Get("operationId").Scalar()))
}

func (e endpoint) check() error {
	switch {
	case e.err != nil:
		return e.err
	case !e.operation.Is(jsontree.Object):
		return errors.New("the operation is not an object")
	case e.method == http.MethodTrace:
		return errors.New("TRACE would show the request's credentials to the model")
	}
	return nil
}

func (e endpoint) effect() tool.Effect {
	if e.method == "QUERY" {
		return tool.Read
	}
	return route.EffectOf(e.method)
}

func (e endpoint) description() string {
	summary, more := clip(e.operation.Get("summary").Scalar()), clip(e.operation.Get("description").Scalar())
	if strings.HasPrefix(more, summary) {
		summary = ""
	}
	text := cmp.Or(clip(summary+"\n\n"+more), clip(e.item.Get("summary").Scalar()), e.method+" "+e.path)
	if e.operation.Get("deprecated").Is(jsontree.True) {
		text = "Deprecated. " + text
	}
	return strings.Clone(clip(text))
}

func (e endpoint) warnings(d detail) (warnings []string) {
	if d.terse {
		warnings = append(warnings, fmt.Sprintf("its schema is over %d KiB, so it is given in less detail", maxSchemaBytes>>10))
	}
	if e.operation.Get("servers").Items() != nil || e.item.Get("servers").Items() != nil {
		warnings = append(warnings, "the document gives it a server of its own, but calls go to the configured url")
	}
	return warnings
}

// promisesJSON reports whether the document gives a success as JSON, and never as HTML.
func (e endpoint) promisesJSON(root *jsontree.Value) bool {
	types := cmp.Or(e.operation.Get("produces"), root.Get("produces")).Strings() // Swagger 2
	for _, response := range e.operation.Get("responses").Members() {
		resolved := cmp.Or(schema.Target(root, response.Value), response.Value) // another file is not worth reading for this
		if strings.HasPrefix(response.Name, "2") || response.Name == "default" {
			types = append(types, resolved.Get("content").Names()...)
		}
	}
	all := strings.ToLower(strings.Join(types, " "))
	return strings.Contains(all, "json") && !strings.Contains(all, "html")
}
