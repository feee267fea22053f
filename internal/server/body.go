package server

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/config"
	"toolproxy/internal/tool"
)

// callBody is the body of /v1/invoke and of the two repair routes.
type callBody struct {
	Tool           string         `json:"tool"`
	Arguments      jsontext.Value `json:"arguments"`
	Session        id             `json:"session"`
	Step           id             `json:"step"`
	IdempotencyKey id             `json:"idempotency_key"`
	Deadline       deadline       `json:"deadline"`
	// Error is for a report: the text of the failure. It is empty or absent for a success.
	Error string `json:"error"`
	// Result is for a report too: what the tool returned. It is only compared with earlier ones.
	Result jsontext.Value `json:"result"`
}

// bodyOptions leave it to the arguments' own parser to judge what is in them. An
// unknown field is refused, or a misspelt "arguments" would run the tool with none.
var bodyOptions = json.JoinOptions(tool.ResultOptions, json.RejectUnknownMembers(true))

func parseCallBody(data []byte, maxDepth int) (body callBody, err error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return body, errors.New(`the body is empty; send {"tool": "...", "arguments": {...}}`)
	}
	if err := checkDepth(data, maxDepth); err != nil {
		return body, err
	}
	if err := json.Unmarshal(data, &body, bodyOptions); err != nil {
		return body, explainBodyError(err)
	}
	if body.Tool == "" {
		return body, errors.New(`the field "tool" is missing`)
	}
	return body, nil
}

func (b *callBody) call() tool.Call {
	return tool.Call{
		Tool: b.Tool, Arguments: b.Arguments, Session: string(b.Session), Step: string(b.Step),
		IdempotencyKey: string(b.IdempotencyKey), Deadline: time.Duration(b.Deadline),
	}
}

// expected says what each field takes, for the message about a wrong one.
var expected = map[string]string{
	"tool": "a string", "error": "a string",
	"session": "a string or a number", "step": "a string or a number", "idempotency_key": "a string or a number",
	"deadline": `a positive time, such as "500ms", "10s" or a number of seconds`,
}

func explainBodyError(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("the body is not valid JSON: %.200v, at byte %d", syntax.Err.Error(), syntax.ByteOffset)
	}
	meaning, ok := errors.AsType[*json.SemanticError](err)
	if !ok || meaning.JSONPointer == "" {
		return errors.New(`the body must be a JSON object, such as {"tool": "...", "arguments": {...}}`)
	}
	field := meaning.JSONPointer.LastToken()
	if errors.Is(err, json.ErrUnknownName) {
		return fmt.Errorf("the field %.64q is unknown; the fields are tool, arguments, session, step, idempotency_key and deadline", field)
	}
	return fmt.Errorf("the field %.64q must be %s", field, expected[field])
}

// checkDepth refuses JSON that nests deeper than the limit. Whether it is valid
// is for its parser to say.
func checkDepth(data []byte, limit int) error {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= limit {
		return nil
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), tool.ResultOptions)
	for decoder.StackDepth() <= limit {
		if _, err := decoder.ReadToken(); err != nil {
			return nil //nolint:nilerr // see above
		}
	}
	return fmt.Errorf("the JSON is nested deeper than the limit of %d (limits.max_json_depth)", limit)
}

// id is a string that may be sent as a number, as step counters often are.
type id string

func (i *id) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	token, err := decoder.ReadToken()
	switch {
	case err != nil:
		return err
	case token.Kind() == '"' || token.Kind() == '0':
		*i = id(token.String())
	case token.Kind() != 'n':
		return errors.New("not an id")
	}
	return nil
}

// deadline is written like a duration in the config.
type deadline time.Duration

func (d *deadline) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var text id
	if err := text.UnmarshalJSONFrom(decoder); err != nil || text == "" {
		return err
	}
	duration, ok := config.ParseDuration(string(text))
	if seconds, notNumber := strconv.ParseFloat(string(text), 64); notNumber == nil && seconds > 0 {
		// A caller may compute any number, where a config refuses an absurd one.
		duration, ok = time.Duration(math.Ceil(min(seconds, math.MaxInt32)*float64(time.Second))), true
	}
	if !ok || duration <= 0 {
		return errors.New("not a positive time")
	}
	*d = deadline(duration)
	return nil
}
