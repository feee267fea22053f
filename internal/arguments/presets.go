package arguments

import (
	"cmp"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/schema"
)

// FitPresets checks default or fixed arguments against their properties in a
// normal schema, so that a model is not blamed for them on every call. It first
// mends them like a model's, which turns the text of ${LIMIT} into a number.
func FitPresets(presets, normal *jsontree.Value) (*jsontree.Value, error) {
	if presets.Len() == 0 {
		return presets, nil
	}
	// Mending must not drop a fixed argument, which would hand it to the model.
	var given []string
	for _, m := range presets.Members() {
		if !m.Value.Is(jsontree.Null) {
			given = append(given, m.Name)
		}
	}
	only := func(properties *jsontree.Value) *Schema {
		s := jsontree.NewObject().Set("properties", properties).Set("$defs", normal.Get("$defs")).Set("definitions", normal.Get("definitions"))
		schema.Require(s, given...)
		return Lazy(s.JSON())
	}
	flat := normal.Clone()
	schema.Flatten(flat)
	mended, _, err := Parse(presets.JSON(), only(flat.Get("properties")), 0)
	if err == nil {
		// Whether they fit a branch of a union is for schema.RemoveFixed to say.
		own := cmp.Or(normal.Get("properties"), schema.Resolve(normal, normal.Get("$ref").Scalar()).Get("properties"))
		err = only(own).Validate(mended)
	}
	if err != nil {
		return presets, err
	}
	return mended.Tree(), nil
}
