// Package suggest finds the name that a mistyped one was meant to be.
package suggest

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"
)

// Nearest returns up to three of names, the one most like name first. Those far
// behind the first are left out.
func Nearest(name string, names []string) []string {
	var nearest []string
	ranked := rank(name, names)
	for _, match := range ranked {
		if match.score >= ranked[0].score/2 {
			nearest = append(nearest, match.name)
		}
	}
	return nearest
}

// Likely returns the name that was probably meant, if one is close.
func Likely(name string, names []string) (string, bool) {
	if ranked := rank(name, names); len(ranked) > 0 && ranked[0].score >= 0.5 {
		return ranked[0].name, true
	}
	return "", false
}

type match struct {
	name  string
	score float64 // from 0 to 1
}

// rank returns the best three by their share of common letter pairs. Unlike an
// edit distance, that takes linear time and ignores the order of words.
func rank(name string, names []string) (best []match) {
	wanted := pairsOf(name)
	for _, candidate := range names {
		shared, total := 0, 0
		for first, seconds := range pairsOf(candidate) {
			shared += bits.OnesCount64(seconds & wanted[first])
			total += bits.OnesCount64(seconds) + bits.OnesCount64(wanted[first])
		}
		m := match{candidate, 2 * float64(shared) / float64(max(1, total))}
		if m.score > 0.5 && lacksOneLetter(name, candidate) {
			m.score = (1 + m.score) / 2 // in a short name, one lost letter costs several pairs
		}
		best = append(best, m)
		slices.SortFunc(best, func(a, b match) int { return cmp.Or(cmp.Compare(b.score, a.score), strings.Compare(a.name, b.name)) })
		best = best[:min(3, len(best))]
	}
	return best
}

func lacksOneLetter(name, candidate string) bool {
	if len(name)+1 != len(candidate) {
		return false
	}
	same := 0
	for same < len(name) && name[same] == candidate[same] {
		same++
	}
	return name[same:] == candidate[same+1:]
}

// pairSet has bit b of word a set if the letter a is followed by the letter b.
// A letter is a number from letterOf.
type pairSet [48]uint64

// pairsOf returns the pairs of neighbours in the words of name. A pair of letters
// has no order, so that swapping two costs little.
func pairsOf(name string) (pairs pairSet) {
	name = name[:min(len(name), 100)]
	var previous byte
	add := func(letter byte) {
		if previous != edge && letter != edge {
			pairs[min(previous, letter)] |= 1 << max(previous, letter)
		} else if previous != letter {
			pairs[previous] |= 1 << letter
		}
		previous = letter
	}
	for i := range len(name) {
		if i > 0 && 'A' <= name[i] && name[i] <= 'Z' && name[i-1] >= 'a' {
			add(edge) // a new word in camelCase
		}
		add(letterOf(name[i]))
	}
	add(edge)
	return pairs
}

// edge stands for the start or the end of a word.
const edge = 0

// letterOf numbers a to z, then 0 to 9. All bytes beyond ASCII share the last eleven numbers.
func letterOf(c byte) byte {
	switch lower := c | 0x20; {
	case 'a' <= lower && lower <= 'z':
		return 1 + lower - 'a'
	case '0' <= c && c <= '9':
		return 27 + c - '0'
	case c >= 0x80:
		return 37 + c%11
	}
	return edge
}
