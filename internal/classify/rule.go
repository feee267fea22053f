package classify

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/itchyny/gojq"

	"toolproxy/internal/jq"
	"toolproxy/internal/tool"
)

// good is the type of a Rule that declares a reply good.
const good tool.Type = "ok"

// ruleTimeout ends an expression that would never finish.
const ruleTimeout = time.Second

// ruleTypes leaves out the types that describe the proxy's own refusals.
var ruleTypes = []tool.Type{tool.Transient, tool.RateLimit, tool.Server, tool.Auth, tool.Quota, tool.InvalidRequest, tool.Unknown, good}

// Rule is one of the user's own `errors` rules.
type Rule struct {
	When string    // jq, on .status, .headers and .body
	Type tool.Type // or "ok"

	code      *gojq.Code
	readsBody bool
}

// NewRule compiles a rule that gives typ, a Type or "ok", to each reply for
// which the jq expression when is true.
func NewRule(when, typ string) (Rule, error) {
	if !slices.Contains(ruleTypes, tool.Type(typ)) {
		return Rule{}, fmt.Errorf("type %q is not one of %v", typ, ruleTypes)
	}
	if strings.TrimSpace(when) == "" {
		return Rule{}, errors.New("when is empty: give a jq expression such as '.status == 409'")
	}
	code, err := jq.Compile(when)
	if err != nil {
		return Rule{}, fmt.Errorf("when is not valid jq: %w", err)
	}
	return Rule{When: when, Type: tool.Type(typ), code: code, readsBody: !bodiless.MatchString(when)}, nil
}

// bodiless matches expressions made only of .status, .headers.name, literals
// and comparisons. They cannot see the body, so it need not be decoded.
var bodiless = regexp.MustCompile(`^(\s|\d|[<>=!]=|[<>()]|\b(and|or|null)\b|"[^"\\]*"|\.status\b|\.headers(\.\w+|\.?\["[^"\\]*"\]))*$`)

// byRules returns the decision of the first rule that matches any of the replies.
func byRules(rules []Rule, replies ...Response) (decision, bool) {
	if len(rules) == 0 {
		return decision{}, false
	}
	inputs := make([]map[string]any, len(replies))
	for i, r := range replies {
		headers := make(map[string]any, len(r.Header))
		for name, values := range r.Header {
			headers[strings.ToLower(name)] = strings.Join(values, ", ")
		}
		inputs[i] = map[string]any{"status": r.Status, "headers": headers}
	}
	ctx, cancel := context.WithTimeout(context.Background(), ruleTimeout)
	defer cancel()
	for _, rule := range rules {
		for i, input := range inputs {
			if _, decoded := input["body"]; rule.readsBody && !decoded {
				input["body"] = jqValue(replies[i].Body)
			}
			if rule.matches(ctx, input) {
				return decision{typ: rule.Type, rule: "errors rule: " + rule.When, byOperator: true}, true
			}
		}
	}
	return decision{}, false
}

// matches takes an error for "no": `.body.error.code` fails on an HTML page,
// which is plainly not the reply that the rule is about.
func (r Rule) matches(ctx context.Context, input map[string]any) bool {
	outputs := r.code.RunWithContext(ctx, input)
	for {
		output, more := outputs.Next()
		if _, failed := output.(error); failed || !more {
			return false
		}
		if output != nil && output != false {
			return true
		}
	}
}

// jqValue is the body as JSON, else as a string.
func jqValue(body []byte) any {
	if !stdjson.Valid(body) {
		return string(body)
	}
	value, _ := jq.Decode(context.Background(), body) // valid, as checked above
	return value
}
