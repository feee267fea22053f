// Package jq compiles the operator's jq expressions, and decodes JSON for them.
package jq

import (
	"bytes"
	"context"
	"encoding/json"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/itchyny/gojq"
)

// Compile compiles an expression that may use the named variables, such as
// "$arguments". It can read neither files nor the environment.
func Compile(expression string, variables ...string) (*gojq.Code, error) {
	query, err := gojq.Parse(expression)
	if err != nil {
		return nil, err
	}
	return gojq.Compile(query, gojq.WithVariables(variables))
}

// First returns the first output on input that is neither null nor false, or nil.
// Values are those of the expression's variables.
func First(ctx context.Context, code *gojq.Code, input jsontext.Value, values ...jsontext.Value) (jsontext.Value, error) {
	decoded := make([]any, 1+len(values))
	for i, text := range append([]jsontext.Value{input}, values...) {
		var err error
		if decoded[i], err = Decode(ctx, text); err != nil {
			return nil, err
		}
	}
	run := code.RunWithContext(ctx, decoded[0], decoded[1:]...)
	for output, ok := run.Next(); ok; output, ok = run.Next() {
		if err, failed := output.(error); failed {
			return nil, err
		}
		if output != nil && output != false {
			return gojq.Marshal(output)
		}
	}
	return nil, nil
}

// valuesBetweenChecks is how often decoding looks at its context.
const valuesBetweenChecks = 4096

// valueDecoder makes the Go values that jq works on. Unlike json.Unmarshal it
// stops when its context ends, which is when the memory leased for it goes to
// the next reply.
type valueDecoder struct {
	ctx    context.Context
	tokens *jsontext.Decoder
	values int
}

// Decode returns the first JSON value in text, as jq takes it.
func Decode(ctx context.Context, text jsontext.Value) (any, error) {
	tokens := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return (&valueDecoder{ctx: ctx, tokens: tokens}).value()
}

func (d *valueDecoder) value() (any, error) {
	if d.values++; d.values%valuesBetweenChecks == 0 && d.ctx.Err() != nil {
		return nil, d.ctx.Err()
	}
	token, err := d.tokens.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return d.object()
	case '[':
		return d.array()
	case '"':
		return token.String(), nil
	case '0':
		return number(token.String()), nil
	case 'n':
		return nil, nil
	default:
		return token.Bool(), nil
	}
}

// number keeps every digit. An int does so in a fraction of the memory.
func number(literal string) any {
	if whole, err := strconv.Atoi(literal); err == nil && literal != "-0" {
		return whole
	}
	return json.Number(literal)
}

func (d *valueDecoder) object() (map[string]any, error) {
	members := map[string]any{}
	for {
		token, err := d.tokens.ReadToken()
		if err != nil || token.Kind() == '}' {
			return members, err
		}
		name := token.String()
		if members[name], err = d.value(); err != nil {
			return nil, err
		}
	}
}

func (d *valueDecoder) array() ([]any, error) {
	items := []any{}
	for d.tokens.PeekKind() != ']' {
		item, err := d.value()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := d.tokens.ReadToken()
	return items, err
}
