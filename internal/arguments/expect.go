package arguments

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"toolproxy/internal/suggest"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// missing also says what each field must be, so that the next try is no guess.
func missing(at path, object *jsonschema.Schema, names []string, text string) (problems []problem) {
	for _, name := range names {
		p := problem{at: at.to(name), text: text}
		if object != nil && object.Properties[name] != nil {
			if expected := describe(object.Properties[name]); expected != "" {
				p.text += " and must be " + expected
			}
		}
		problems = append(problems, p)
	}
	return problems
}

func describe(s *jsonschema.Schema) string {
	for _, candidate := range []*jsonschema.Schema{s, s.Ref} {
		if candidate != nil && choicesOf(candidate) != nil {
			return oneOf(choicesOf(candidate))
		}
	}
	if allowed, _ := (&prober{schema: s, steps: 1000}).probe(nil, ""); allowed&anyValue != anyValue {
		return allowed.String()
	}
	return ""
}

func unknown(at path, object *jsonschema.Schema, names []string) (problems []problem) {
	var known []string
	if object != nil {
		known = slices.Sorted(maps.Keys(object.Properties))
	}
	slices.Sort(names)
	listed := len(known) == 0
	for _, name := range names[:min(len(names), maxProblems)] {
		text := "is not a known field"
		if meant, ok := suggest.Likely(name, known); ok {
			text += " (did you mean " + fieldName(meant) + "?)"
		} else if !listed {
			text, listed = text+" (the fields are "+list(mapped(known, fieldName))+")", true
		}
		problems = append(problems, problem{at: at.to(name), text: text})
	}
	return problems
}

func wrongType(at path, s *jsonschema.Schema, k *kind.Type) problem {
	p := problem{at: at, got: namedTypes(k.Got), want: namedTypes(k.Want...)}
	if p.got == numberType && p.want&integerType != 0 {
		p.got = fractionType
	}
	if s != nil && choicesOf(s) != nil {
		p.want, p.choices = 0, choicesOf(s)
	}
	p.text = mustBe(p)
	return p
}

func wrongChoice(at path, got any, choices []any) problem {
	p := problem{at: at, choices: choices}
	p.text = mustBe(p)
	// The list may be too long to show whole.
	if word, ok := got.(string); ok && len(choices) > 1 {
		if meant, ok := suggest.Likely(word, wordsAmong(choices)); ok {
			p.text += " (did you mean " + literal(meant) + "?)"
		}
	}
	return p
}

func mustBe(p problem) string {
	switch {
	case len(p.choices) == 0 && p.want == 0:
		return "is not allowed"
	case len(p.choices) == 0:
		return fmt.Sprintf("must be %s, not %s", p.want, p.got)
	case p.want == 0:
		return "must be " + oneOf(p.choices)
	default:
		return fmt.Sprintf("must be %s, or %s", oneOf(p.choices), p.want)
	}
}

func oneOf(choices []any) string {
	if len(choices) == 1 {
		return literal(choices[0])
	}
	return "one of " + list(mapped(choices, literal))
}

// expectation puts into words an error that is about one keyword and one value.
func expectation(k jsonschema.ErrorKind, s *jsonschema.Schema) string {
	switch k := k.(type) {
	case *kind.Minimum:
		return "must be at least " + number(k.Want)
	case *kind.Maximum:
		return "must be at most " + number(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + number(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + number(k.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + number(k.Want)
	case *kind.MinLength:
		return mustHave("at least", k.Want, "character", k.Got)
	case *kind.MaxLength:
		return mustHave("at most", k.Want, "character", k.Got)
	case *kind.MinItems:
		return mustHave("at least", k.Want, "item", k.Got)
	case *kind.MaxItems:
		return mustHave("at most", k.Want, "item", k.Got)
	case *kind.MinProperties:
		return mustHave("at least", k.Want, "field", k.Got)
	case *kind.MaxProperties:
		return mustHave("at most", k.Want, "field", k.Got)
	case *kind.MinContains:
		return mustHave("at least", k.Want, "matching item", len(k.Got))
	case *kind.MaxContains:
		return mustHave("at most", k.Want, "matching item", len(k.Got))
	case *kind.Contains:
		return `must have an item that fits the schema's "contains"`
	case *kind.UniqueItems:
		return fmt.Sprintf("must not repeat an item, but [%d] and [%d] are equal", k.Duplicates[0], k.Duplicates[1])
	case *kind.Pattern:
		return "must match the pattern " + shorten(k.Want, 300)
	case *kind.FalseSchema:
		return "is not allowed; leave it out"
	case *kind.Not:
		return mustNot(s)
	default:
		return "does not fit the schema"
	}
}

func mustNot(s *jsonschema.Schema) string {
	switch {
	case s != nil && len(s.Not.Required) > 0:
		return "must not have " + strings.Join(mapped(s.Not.Required, fieldName), " together with ")
	case s != nil && choicesOf(s.Not) != nil:
		return "must not be " + oneOf(choicesOf(s.Not))
	default:
		return `must not fit the schema's "not"`
	}
}

func mustHave(bound string, want int, noun string, got int) string {
	if want != 1 {
		noun += "s"
	}
	return fmt.Sprintf("must have %s %d %s, not %d", bound, want, noun, got)
}

func number(r *big.Rat) string {
	digits, _ := r.FloatPrec()
	return shorten(r.FloatString(digits), 40)
}

// literal spells a value from the schema.
func literal(choice any) string {
	if word, ok := choice.(string); ok {
		return strconv.Quote(shorten(word, 100))
	}
	text, _ := json.Marshal(choice) // it was JSON before
	return shorten(string(text), 100)
}

func mapped[T any](items []T, spell func(T) string) []string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = spell(item)
	}
	return words
}
