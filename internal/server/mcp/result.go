package mcp

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/arguments"
	"toolproxy/internal/jsontree"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/schema"
	"toolproxy/internal/server/vendors"
	"toolproxy/internal/tool"
)

// noticeMember carries a notice in structuredContent, which is all that some clients show the model.
const noticeMember = "toolproxy_notice"

func (s *Server) toResult(r *request, o tool.Outcome) mcpwire.Object {
	result := mcpwire.Object{}
	if o.Status == tool.Error && len(o.Content) > 0 {
		result = ownError(r, o)
		o.UpstreamBody = nil // it is that same error
	} else {
		result.Set("content", vendors.MCPContent(o))
	}
	if o.Status == tool.Error {
		result.Set("isError", true)
	} else if structured := s.structuredContent(r, o); structured != nil {
		result["structuredContent"] = structured
	}
	meta := mcpwire.Parse(o.Meta)
	o.Result, o.Message = nil, "" // the content has these
	return result.Set("_meta", meta.Set("toolproxy/outcome", o))
}

// ownError returns an MCP tool's error as it came. What the proxy has to add is a block of its own.
func ownError(r *request, o tool.Outcome) mcpwire.Object {
	result := mcpwire.Object{"content": o.Content}
	blocks := result.Items("content")
	if r.takesStructured(o.ErrorData) {
		result["structuredContent"] = o.ErrorData
	} else if len(o.ErrorData) > 0 {
		blocks = append(blocks, textBlock(string(o.ErrorData)))
	}
	if addition := o.Addition(); addition != "" {
		blocks = append(blocks, textBlock(addition))
	}
	return result.Set("content", blocks)
}

func textBlock(text string) jsontext.Value {
	return mcpwire.Object{}.Set("type", "text").Set("text", text).JSON()
}

// takesStructured is false where an older client would refuse the whole result for its structuredContent.
func (r *request) takesStructured(value jsontext.Value) bool {
	return value.Kind() == '{' || len(value) > 0 && r.sessionless()
}

func (s *Server) structuredContent(r *request, o tool.Outcome) jsontext.Value {
	isObject, notice := o.Structured && o.Result.Kind() == '{', cmp.Or(o.Notice, o.Message)
	if notice == "" {
		if o.Structured && r.takesStructured(o.Result) {
			return o.Result
		}
		return nil
	}
	var listed jsontext.Value
	tools := s.toolsFor(r)
	if i := slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == o.Tool }); i >= 0 {
		listed = withRoomForNotice(tools[i].OutputSchema)
	}
	if value, err := (jsontree.Options{Lenient: true}).Parse(o.Result); isObject && err == nil {
		noted := jsontree.NewObject(jsontree.Member{Name: noticeMember, Value: jsontree.NewString(notice)})
		for _, member := range value.Members() {
			if member.Name != noticeMember {
				noted.Set(member.Name, member.Value)
			}
		}
		if encoded := noted.JSON(); listed == nil || !o.Truncated || conforms(encoded, listed) {
			return encoded
		}
	}
	if listed == nil {
		return nil // the text has it all
	}
	// A client refuses a result that its tool's outputSchema does not describe.
	if len(o.Result) > 0 {
		notice += "\n" + string(o.Result)
	}
	return mcpwire.Object{}.Set(noticeMember, notice).JSON()
}

// withRoomForNotice returns an output schema that also takes a result which is cut
// or still to come, or nil if it is not so plain that it can be changed safely.
func withRoomForNotice(output jsontext.Value) jsontext.Value {
	root, err := jsontree.Parse(output)
	rules := []string{"$ref", "allOf", "anyOf", "oneOf", "not", "if", "enum", "const", "minProperties", "maxProperties", "propertyNames", "patternProperties"}
	if err != nil || root.Get("type").Scalar() != "object" || slices.ContainsFunc(rules, root.Has) {
		return nil
	}
	if !root.Get("properties").Is(jsontree.Object) {
		root.Set("properties", jsontree.NewObject())
	}
	root.Get("properties").Set(noticeMember, jsontree.NewObject().Set("type", jsontree.NewString("string")))
	root.Delete("required")
	return root.JSON()
}

func conforms(value, output jsontext.Value) bool {
	const maxDepth = 1000
	root, _ := jsontree.Parse(output) // withRoomForNotice has written it
	normal, _ := schema.Normalize(root)
	parsed, _, err := arguments.Parse(value, nil, maxDepth)
	return err == nil && arguments.Lazy(normal.JSON()).Validate(parsed) == nil
}
