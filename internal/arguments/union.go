package arguments

import (
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// unionProblems reports only on the branches that the model can have meant. A
// branch is a misfit if the value has the wrong type or choice for it, and is
// tagged if it wants another constant in a field such as "kind".
func (e *explainer) unionProblems(at path, causes []*jsonschema.ValidationError) []problem {
	var meant, tagged [][]problem
	var misfits, wrongTags []problem
	for _, cause := range causes {
		branch := e.problems(cause)
		if i := slices.IndexFunc(branch, func(p problem) bool { return len(p.at) == len(at) && (p.want != 0 || p.choices != nil) }); i >= 0 {
			misfits = append(misfits, branch[i])
		} else if i := slices.IndexFunc(branch, func(p problem) bool { return len(p.at) == len(at)+1 && len(p.choices) == 1 }); i >= 0 {
			tagged, wrongTags = append(tagged, branch), append(wrongTags, branch[i])
		} else {
			meant = append(meant, branch)
		}
	}
	if len(meant) == 0 {
		if len(tagged) == 0 {
			return []problem{joinAlternatives(misfits)}
		}
		if len(tagged) > 1 && !slices.ContainsFunc(wrongTags, func(p problem) bool { return !slices.Equal(p.at, wrongTags[0].at) }) {
			return []problem{joinAlternatives(wrongTags)}
		}
		meant = tagged
	}
	if len(meant) == 1 {
		return meant[0]
	}
	forms := make([]string, len(meant))
	for i, branch := range meant {
		forms[i] = "(" + shorten(strings.Join(sentences(branch), ", "), 400) + ")"
	}
	return []problem{{at: at, text: "fix one of these: " + shorten(strings.Join(slices.Compact(forms), " or "), 1200)}}
}

// joinAlternatives makes one problem of several wrong types and choices in one place.
func joinAlternatives(alternatives []problem) problem {
	joined := problem{at: alternatives[0].at}
	for _, p := range alternatives {
		joined.got |= p.got
		joined.want |= p.want
		joined.choices = append(joined.choices, p.choices...)
	}
	joined.text = mustBe(joined)
	return joined
}

// onlyOne words a oneOf that more than one branch fits. Most such say "either this field or that".
func onlyOne(s *jsonschema.Schema) string {
	if s == nil || slices.ContainsFunc(s.OneOf, func(branch *jsonschema.Schema) bool { return len(branch.Required) == 0 }) {
		return "fits several of the allowed forms, and must fit exactly one"
	}
	return "must have only one of " + list(mapped(s.OneOf, func(branch *jsonschema.Schema) string {
		return strings.Join(mapped(branch.Required, fieldName), " with ")
	}))
}
