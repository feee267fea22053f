// Package vendors speaks the model vendors' own shapes: a tool list that their
// APIs accept, the calls in a model's reply, and the messages that answer them.
// Everything here is a pure function.
package vendors

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/tool"
)

// Format is one vendor's way to write tools, calls and results.
type Format struct {
	Name string

	shapes     string // what may be posted, for the error when something else is
	declare    func(tool.Tool) *jsontree.Value
	toolsUnder string // if set, the declarations go in this member of one object
	recognize  func(reply) bool
	calls      func(reply) []Call
	messages   func([]answer) []*jsontree.Value
	images     images
}

var formats = []Format{chatCompletions, responses, anthropic, gemini}

// Call is one call in a model's reply.
type Call struct {
	ID        string // the vendor's, and empty if it gave none
	Tool      string
	Arguments []byte // as the model wrote them
	Refusal   string // why the call must not run; see tool.Call
	// Repeat marks an exact copy, id included, of an earlier call in the reply.
	// It is not invoked, and shares the outcome of the call at index Original.
	Repeat   bool
	Original int

	source object // the call as it came, for what its result must echo
	model  string // that wrote the call, if it matters and the reply says
}

const (
	cutOff         = "the reply was cut off before this call was complete; send it again, with less in one reply"
	withdrawn      = "the model's provider stopped the reply that holds this call"
	malformed      = "the model's provider found the function call malformed, so nothing ran; try it again, with valid arguments"
	otherNamespace = "it is a function of another namespace, which cannot run here"
	notOurKind     = "it is a custom or built-in tool, and only function tools can run here"
)

// Lookup returns the format of that name, in any letter case.
func Lookup(name string) (Format, error) {
	var names []string
	for _, f := range formats {
		if strings.EqualFold(strings.TrimSpace(name), f.Name) {
			return f, nil
		}
		names = append(names, f.Name)
	}
	if name == "" {
		return Format{}, fmt.Errorf("format is missing: use one of %s", strings.Join(names, ", "))
	}
	return Format{}, fmt.Errorf("unknown format %.64q: use one of %s", name, strings.Join(names, ", "))
}

// Tools returns the array to pass as the SDK's tools.
func (f Format) Tools(tools []tool.Tool) jsontext.Value {
	list := arrayOf(tools, f.declare)
	if f.toolsUnder != "" && len(tools) > 0 {
		list = jsontree.NewArray(jsontree.NewObject().Set(f.toolsUnder, list))
	}
	return list.JSON()
}

func describe(declaration *jsontree.Value, t tool.Tool) *jsontree.Value {
	return declaration.Set("name", quote(t.Name)).Set("description", optional(t.Description))
}

// Calls returns the calls in a model's reply, in order. The error is for a
// reply that is unusable as a whole; a bad call comes back with a Refusal.
func (f Format) Calls(body []byte) ([]Call, error) {
	r, err := parseReply(body)
	if err != nil {
		return nil, err
	}
	if !f.recognize(r) {
		return nil, f.explainMismatch(r)
	}
	calls := f.calls(r)
	for i := range calls {
		if calls[i].Tool == "" && calls[i].Refusal == "" {
			calls[i].Refusal = "the call names no tool"
		}
	}
	markRepeats(calls)
	return calls, nil
}

// explainMismatch says why a reply was not recognized. A reply that holds only
// words fits any format, and is no error.
func (f Format) explainMismatch(r reply) error {
	for _, other := range formats {
		if other.recognize(r) {
			return fmt.Errorf("the reply is not in the %s format; it looks like format=%s", f.Name, other.Name)
		}
	}
	if r.has("role") && !r.has("tool_calls") || len(r.items) == 0 {
		return nil
	}
	return fmt.Errorf("the body is not a model's reply in the %s format: send %s", f.Name, f.shapes)
}

// markRepeats finds calls that a badly assembled stream has doubled. Calls that
// share only an id are distinct: some compatible servers give all the same one.
func markRepeats(calls []Call) {
	type identity struct{ id, tool, arguments string }
	first := map[identity]int{}
	for i, call := range calls {
		if call.ID == "" || len(calls) == 1 {
			continue
		}
		key := identity{call.ID, call.Tool, string(call.Arguments)}
		if original, seen := first[key]; seen {
			calls[i].Repeat, calls[i].Original = true, original
		} else {
			first[key] = i
		}
	}
}

// Messages returns what to append to the conversation, given one outcome for
// each call. It is never nil.
func (f Format) Messages(calls []Call, outcomes []tool.Outcome) []jsontext.Value {
	if len(calls) == 0 {
		return []jsontext.Value{}
	}
	answers, accepted := make([]answer, len(calls)), f.images
	for i, call := range calls {
		answers[i] = answer{call, &outcomes[i], accepted.partsOf(outcomes[i])}
	}
	return convert(f.messages(answers), (*jsontree.Value).JSON)
}

// answer is a call with its outcome, and the parts of that which the vendor accepts.
type answer struct {
	Call
	outcome *tool.Outcome
	parts   []part
}

// reply is what a caller posted: an object, or an array of them.
type reply struct {
	object          // empty for an array
	items  []object // the array's elements, or else the object alone
}

func parseReply(body []byte) (reply, error) {
	body = bytes.TrimSpace(body)
	if len(body) == 0 {
		return reply{}, errors.New("the body is empty: send the model's reply as JSON")
	}
	// What is wrong inside one call's arguments is for that call to report.
	tree, err := jsontree.Options{Lenient: true, MaxValues: maxValues, Raw: []string{"arguments", "input", "args"}}.Parse(body)
	whole := object{tree}
	switch {
	case errors.Is(err, jsontree.ErrTooManyValues):
		return reply{}, fmt.Errorf("the body holds more than %d values: send only the part of the reply that has the calls", maxValues)
	case err != nil:
		return reply{}, errors.New("the body is not one complete JSON value: send the model's reply as JSON, and assemble a streamed one first")
	case whole.Is(jsontree.Object):
		return reply{whole, []object{whole}}, nil
	case whole.Is(jsontree.Array):
		return reply{items: whole.elements()}, nil
	default:
		return reply{}, errors.New("the body must be a JSON object or array: send the model's reply as the SDK returned it, encoded once")
	}
}

// argumentText undoes the string in which OpenAI wraps arguments. Compatible
// servers often send the object itself.
func argumentText(arguments object) []byte {
	if arguments.Is(jsontree.String) {
		return []byte(arguments.Text)
	}
	return arguments.JSON()
}
