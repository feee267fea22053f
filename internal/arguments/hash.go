package arguments

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/tool"
)

// Hash identifies the call, leaving out the top-level members named in ignore.
// Key order, spacing, escapes and the spelling of a number (1.0 or 1) make no
// difference; every digit does.
//
// Hashes are stored and shared between replicas, so the encoding must not change.
func (a Arguments) Hash(toolName string, ignore []string) tool.Hash {
	var space [512]byte
	return sha256.Sum256(appendCanonical(appendText(space[:0], toolName), a.Tree(), ignore))
}

// HashText identifies a call whose arguments do not parse. It never equals a Hash.
func HashText(toolName string, raw []byte) tool.Hash {
	return sha256.Sum256(append(append(appendText(nil, toolName), '?'), trim(raw)...))
}

// appendCanonical writes a value so that no two different ones read the same:
// its kind, then lengths before texts and a mark before each child.
func appendCanonical(out []byte, v *jsontree.Value, ignore []string) []byte {
	out = append(out, byte(v.Kind))
	switch v.Kind {
	case jsontree.String:
		return appendText(out, v.Text)
	case jsontree.Number:
		return appendNumber(out, v.Text)
	case jsontree.Object, jsontree.Array:
		var space [16]jsontree.Member
		ordered := space[:0]
		for _, child := range v.Children() {
			if !slices.Contains(ignore, child.Name) {
				ordered = append(ordered, child)
			}
		}
		if v.Kind == jsontree.Object {
			slices.SortFunc(ordered, func(a, b jsontree.Member) int { return strings.Compare(a.Name, b.Name) })
		}
		for _, child := range ordered {
			out = appendText(append(out, ','), child.Name)
			out = appendCanonical(out, child.Value, nil)
		}
		return append(out, '.')
	default:
		return out
	}
}

func appendNumber(out []byte, literal string) []byte {
	d, ok := jsontree.ParseDecimal(literal)
	if !ok {
		return appendText(append(out, '?'), literal)
	}
	sign := byte('+')
	if d.Negative {
		sign = '-'
	}
	return binary.AppendVarint(appendText(append(out, sign), d.Digits), d.Exponent)
}

func appendText(out []byte, text string) []byte {
	return append(binary.AppendUvarint(out, uint64(len(text))), text...)
}
