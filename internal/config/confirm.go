package config

import (
	"github.com/itchyny/gojq"

	"toolproxy/internal/jq"
)

// Confirm is the read that shows whether a write took effect.
type Confirm struct {
	Tool string
	// Arguments is jq over the write's arguments, and Found over the read's result.
	// Both know $arguments and $started, in that order.
	Arguments, Found *gojq.Code
}

func readConfirm(v value) *Confirm {
	if !v.given() || v.off() {
		return nil
	}
	v.checkKeys(confirmKeys)
	c := &Confirm{Arguments: readConfirmQuery(v.get("arguments"), "{}"), Found: readConfirmQuery(v.require("found"), "null")}
	if c.Tool = parseAs(v.require("tool"), "", "a tool's name", isToolName); c.Tool != "" {
		v.loader.reads = append(v.loader.reads, Reference{c.Tool, v.get("tool").origin, "confirm.tool"})
	}
	return c
}

func readConfirmQuery(v value, otherwise string) *gojq.Code {
	text, given := v.scalar()
	if !given {
		text = otherwise
	}
	query, err := jq.Compile(text, "$arguments", "$started")
	if err != nil {
		v.fail("not a valid jq expression: %v", err)
	}
	return query
}
