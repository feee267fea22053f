package proxy

import (
	"cmp"
	"fmt"
	"strings"

	"toolproxy/internal/arguments"
	"toolproxy/internal/config"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// readArguments parses and mends the arguments. It returns the call's first
// mistake: the caller's refusal, then earlier, then one in the arguments.
func (c *call) readArguments(earlier *tool.Failure) *tool.Failure {
	if c.HTTP != nil {
		return earlier // it has none
	}
	var schema *arguments.Schema
	if c.entry != nil {
		schema = c.entry.Schema
	}
	var err error
	c.arguments, c.fixes, err = arguments.Parse(c.Arguments, schema, c.catalog.config.Limits.MaxJSONDepth)
	c.parsed, c.wholeHash = err == nil, tool.Hash{}
	if c.askedFor != "" {
		c.fixes = append(c.fixes, "read the tool's name as "+c.Tool)
	}
	switch {
	case c.Refusal != "":
		return tool.Invalid(c.Refusal)
	case earlier != nil || err == nil:
		return earlier
	default:
		return tool.Invalid(err.Error())
	}
}

// hash identifies the call, leaving out the named arguments.
func (c *call) hash(ignore []string) tool.Hash {
	switch {
	case !c.parsed:
		return arguments.HashText(c.Tool, c.Arguments)
	case len(ignore) > 0:
		return c.ownArguments().Hash(c.Tool, ignore)
	case c.wholeHash == tool.Hash{}:
		c.wholeHash = c.ownArguments().Hash(c.Tool, nil)
	}
	return c.wholeHash
}

// ownArguments are those that the model has a say in.
func (c *call) ownArguments() arguments.Arguments {
	if c.entry == nil {
		return c.arguments
	}
	return c.arguments.Without(c.entry.FixedArguments)
}

// checkedArguments are those that the tool's schema describes.
func (c *call) checkedArguments() arguments.Arguments {
	return c.ownArguments().WithDefaults(c.entry.DefaultArguments)
}

// prepare checks the arguments and builds the request.
func (c *call) prepare() (failure *tool.Failure) {
	t := c.entry.Tool
	checked := c.checkedArguments()
	if c.isStrict() {
		if finding := c.schemaFinding(checked); finding != "" {
			return tool.Invalid(finding)
		}
	}
	all := checked.WithFixed(t.FixedArguments)
	c.request, failure = c.entry.upstream.client.Prepare(t, upstream.Input{
		Client:         c.Client,
		Session:        c.Session,
		Redactor:       c.redactor,
		Arguments:      all.JSON(),
		Tree:           all.Tree(),
		IdempotencyKey: c.upstreamKey(),
		Progress:       c.Progress,
		Peer:           c.Peer,
		HTTP:           c.HTTP,
		KeptResult:     c.keptFile,
	})
	if failure != nil {
		failure.Cause = cmp.Or(c.schemaFinding(checked), c.redactor.String(failure.Cause))
	}
	return failure
}

// isStrict reports whether arguments that break the schema are refused. Under
// advise the upstream judges them, as many accept more than their schemas say.
// But a fallback's arguments were written for another tool, and a lenient
// upstream might let a fixed argument be changed under another spelling.
func (c *call) isStrict() bool {
	return c.entry.Validate != config.Advise || c.isFallback || c.ownArguments().Respells(c.entry.FixedArguments)
}

// schemaFinding says how the arguments break the tool's schema, if they do.
func (c *call) schemaFinding(checked arguments.Arguments) string {
	if err := c.entry.Schema.Validate(checked); err != nil {
		return c.redactor.String(err.Error()) // it may quote a default
	}
	return ""
}

// remarkOnArguments tells the model how its call was changed. To a failure it adds
// what the schema found, and to a success the fields that the tool may have ignored.
func (c *call) remarkOnArguments(o *tool.Outcome) {
	o.Notice = sentences(c.changes(), o.Notice)
	if c.request == nil {
		return
	}
	if o.Status == tool.Error {
		if finding := c.schemaFinding(c.checkedArguments()); finding != "" && o.Attempts > 0 {
			o.SchemaFinding, o.Cause = finding, strings.TrimSuffix("by its schema, "+finding+"; "+o.Cause, "; ")
		}
		return
	}
	if o.Rescued == "" && (c.arguments.WasBroken() || c.askedFor != "") {
		o.Rescued = tool.ByMend
	}
	// An OpenAPI document lists every field. Other schemas often leave some out on purpose.
	fromOpenAPI := c.entry.Route != nil && c.entry.RemoteName != ""
	if unknown := c.entry.Schema.UnknownFields(c.ownArguments().Without(c.entry.DefaultArguments), !fromOpenAPI); unknown != "" {
		o.Notice = sentences("The tool does not list these fields, and may have ignored them: "+c.redactor.String(unknown)+".", o.Notice)
	}
}

// changes says what was renamed in the call or dropped from it, if anything.
func (c *call) changes() (told string) {
	if c.askedFor != "" {
		told = fmt.Sprintf("There is no tool %q, so the call went to %s.", c.askedFor, c.Tool)
	}
	if altered := c.arguments.Altered(); altered != nil {
		told = sentences(told, "The arguments were changed to fit the tool's schema ("+c.redactor.String(strings.Join(altered, "; "))+").")
	}
	if c.entry == nil {
		return told
	}
	if names := c.arguments.Overridden(c.entry.FixedArguments); len(names) > 0 {
		told = sentences(told, "These arguments are fixed, so the values given were not used: "+strings.Join(names, ", ")+".")
	}
	return told
}
