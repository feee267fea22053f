package arguments

import (
	"encoding/json"
	"errors"
	"fmt"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/schema"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

var errTooIntricate = errors.New("the arguments are too intricate to check against the tool's schema; nest them less deeply, or send fewer at once")

// Validate checks a against the schema. Its error names each wrong field and
// what is expected there, in at most about 2,000 bytes.
func (s *Schema) Validate(a Arguments) error {
	switch c := s.load(); {
	case c == nil:
		return nil
	case a.checkedBy == s:
		return a.finding
	default:
		return c.inWords(c.check(a))
	}
}

func (c *compiled) inWords(err error) error {
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return errors.New(explain(invalid, c.byLocation))
	}
	return err
}

func (c *compiled) check(a Arguments) error {
	if mayBeCostly := c.hasRefs || len(a.text) > 16<<10; mayBeCostly && stepsLeft(c.root, a.Tree(), stepLimit(len(a.text))) < 0 {
		return errTooIntricate
	}
	document, err := a.generic(a.Tree(), make([]int, 0, 16))
	if err != nil {
		return err
	}
	return c.root.Validate(document)
}

// stepLimit is how many pairs of a schema and a value a text of this size may cost.
func stepLimit(size int) int {
	return min(250_000+2*size, 2*maxValues)
}

// stepsLeft counts the validator's work before it starts, since it cannot be
// stopped. It tries every branch of a union to the end, so a recursive union
// doubles its work with each level of the value.
func stepsLeft(s *jsonschema.Schema, v *jsontree.Value, steps int) int {
	if steps--; steps < 0 {
		return -1
	}
	if v.Kind == jsontree.Number && s.Enum != nil { // each comparison makes two fractions
		steps -= len(s.Enum.Values) / 4
	}
	if v.Len() > 0 && ownTypes(s)&typeOf(v) == 0 {
		return steps
	}
	for _, inner := range sameValueSchemas(s) {
		steps = stepsLeft(inner, v, steps)
	}
	for i := 0; i < v.Len() && steps >= 0; i++ {
		var space [4]*jsonschema.Schema
		for _, inner := range append(childSchemas(space[:0], s, v, i), s.Contains, s.UnevaluatedItems, s.UnevaluatedProperties) {
			if inner != nil {
				steps = stepsLeft(inner, v.Children()[i].Value, steps)
			}
		}
	}
	return steps
}

// generic returns v, which lies at the end of route, in the form that the validator takes.
func (a Arguments) generic(v *jsontree.Value, route []int) (_ any, err error) {
	switch v.Kind {
	case jsontree.String:
		return v.Text, nil
	case jsontree.Number:
		return a.boundedNumber(v.Text, route)
	case jsontree.True, jsontree.False:
		return v.Kind == jsontree.True, nil
	case jsontree.Array:
		items := make([]any, v.Len())
		for i, child := range v.Children() {
			if items[i], err = a.generic(child.Value, append(route, i)); err != nil {
				return nil, err
			}
		}
		return items, nil
	case jsontree.Object:
		members := make(map[string]any, v.Len())
		for i, child := range v.Children() {
			if members[child.Name], err = a.generic(child.Value, append(route, i)); err != nil {
				return nil, err
			}
		}
		return members, nil
	default:
		return nil, nil
	}
}

func (a Arguments) boundedNumber(literal string, route []int) (json.Number, error) {
	d, ok := jsontree.ParseDecimal(literal)
	switch {
	case !ok || len(literal) > schema.MaxDigits || max(d.Exponent, -d.Exponent) > schema.MaxDigits:
		return "", fmt.Errorf("%s: a number may have at most %d digits, and an exponent within ±%[2]d", pathAlong(a.root, route), schema.MaxDigits)
	case d.Digits == "": // 0e999999 has an exponent too
		return "0", nil
	default:
		return json.Number(literal), nil
	}
}
