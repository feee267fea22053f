package schema

import (
	"cmp"
	"fmt"
	"slices"

	"toolproxy/internal/jsontree"
)

// loosen removes from a normal schema the checks that cannot be run, and returns
// a warning for each. No good call is refused for want of them.
func loosen(root *jsontree.Value) (warnings []string) {
	cut := CutLoops(root, branchesOf)
	var loose []*jsontree.Value                      // the schemas that allow more than they say
	users := map[*jsontree.Value][]*jsontree.Value{} // the schemas that hold each one, or refer to it
	var visit func(s *jsontree.Value, path string)
	visit = func(s *jsontree.Value, path string) {
		patterns := dropUncheckedPatterns(s)
		for _, pattern := range patterns {
			warnings = append(warnings, fmt.Sprintf("%.200spattern: %.200s is not checked: it is not RE2 syntax, which has no lookarounds or backreferences", path, pattern))
		}
		if cut[s] {
			warnings = append(warnings, fmt.Sprintf("%.200s$ref: it is not followed, as it leads back to itself", path))
		}
		if patterns != nil || cut[s] || s.Has("format") { // formats are for the upstream to check
			loose = append(loose, s)
		}
		if target := Target(root, s); target != nil {
			users[target] = append(users[target], s)
		}
		eachSubschema(s, func(step string, child *jsontree.Value) {
			users[child] = append(users[child], s)
			visit(child, path+step+".")
		})
	}
	visit(root, "")

	isLoose := map[*jsontree.Value]bool{}
	for ; len(loose) > 0; loose = loose[1:] {
		if s := loose[0]; !isLoose[s] {
			isLoose[s], loose = true, append(loose, users[s]...)
		}
	}
	relaxNegations(isLoose, len(cut) > 0)
	return warnings
}

func dropUncheckedPatterns(s *jsontree.Value) (dropped []string) {
	if pattern := s.Get("pattern"); pattern != nil && !CanCheckPattern(pattern.Text) {
		s.Delete("pattern")
		dropped = append(dropped, pattern.Text)
	}
	s.Get("patternProperties").DeleteFunc(func(m jsontree.Member) bool {
		if CanCheckPattern(m.Name) {
			return false
		}
		s.Set("additionalProperties", jsontree.NewBool(true)) // any name might have matched
		dropped = append(dropped, m.Name)
		return true
	})
	return dropped
}

// relaxNegations removes each keyword that would refuse too much, because a
// schema under it allows too much.
func relaxNegations(isLoose map[*jsontree.Value]bool, lostBranches bool) {
	for s := range isLoose {
		if isLoose[s.Get("not")] {
			s.Delete("not")
		}
		if isLoose[s.Get("contains")] {
			s.Delete("maxContains")
		}
		if isLoose[s.Get("if")] {
			s.Delete("if")
			lostBranches = true
		}
		if slices.ContainsFunc(s.Get("oneOf").Items(), func(branch *jsontree.Value) bool { return isLoose[branch] }) {
			keepApart(s, jsontree.NewObject().Set("anyOf", s.Get("oneOf")))
			s.Delete("oneOf")
		}
	}
	if lostBranches { // the fields and items that they listed would count as unknown
		for s := range isLoose {
			s.Delete("unevaluatedItems", "unevaluatedProperties")
		}
	}
}

// dropNegations removes all such keywords from s, whatever is under them.
func dropNegations(s *jsontree.Value) {
	s.Set("anyOf", cmp.Or(s.Get("anyOf"), s.Get("oneOf")))
	s.Delete("oneOf", "not", "if", "then", "else", "maxContains", "unevaluatedItems", "unevaluatedProperties")
}
