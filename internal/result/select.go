package result

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/itchyny/gojq"

	"toolproxy/internal/jq"
)

// maxSelectedBytes ends an expression that yields without end. It is added to
// the size of the input, so that selecting all of any reply works.
const maxSelectedBytes = 16 << 20

// Selector is a compiled jq expression. It is safe for concurrent use, and a
// nil *Selector selects everything.
type Selector struct {
	code *gojq.Code
}

// CompileSelector compiles expr.
func CompileSelector(expr string) (*Selector, error) {
	code, err := jq.Compile(expr)
	if err != nil {
		return nil, fmt.Errorf("not a valid jq expression: %w", err)
	}
	return &Selector{code: code}, nil
}

// Apply runs the expression on v until ctx ends. No output gives null, and
// several give an array. An error may quote v, so it is as untrusted as v is.
func (s *Selector) Apply(ctx context.Context, v jsontext.Value) (jsontext.Value, error) {
	if s == nil {
		return v, nil
	}
	input, err := jq.Decode(ctx, v)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("the result is not JSON: %w", err))
	}
	outputs, count, err := collect(s.code.RunWithContext(ctx, input), len(v)+maxSelectedBytes)
	switch {
	case err != nil:
		return nil, err
	case count == 0:
		return jsontext.Value("null"), nil
	case count == 1:
		return outputs[1:], nil
	default:
		outputs[0] = '['
		return append(outputs, ']'), nil
	}
}

// collect writes each output with a comma before it.
func collect(run gojq.Iter, limit int) (outputs []byte, count int, err error) {
	for output, ok := run.Next(); ok; output, ok = run.Next() {
		if err, failed := output.(error); failed {
			if halt, ok := errors.AsType[*gojq.HaltError](err); ok && halt.Value() == nil {
				break
			}
			return nil, 0, err
		}
		text, err := gojq.Marshal(output)
		if err != nil {
			return nil, 0, err
		}
		if len(outputs)+len(text) > limit {
			return nil, 0, fmt.Errorf("the selection is over %d bytes", limit)
		}
		outputs, count = append(append(outputs, ','), text...), count+1
	}
	return outputs, count, nil
}
