package text

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// SuggestKey ends a sentence about an unknown key. Unless the nearest of the valid ones is close, it lists them all.
func SuggestKey(key string, valid []string) string {
	if len(valid) == 0 {
		return ", and none is expected here"
	}
	const longestCompared = 64
	key = strings.ToLower(Line(key, longestCompared))
	distance := func(choice string) int { return levenshtein.ComputeDistance(key, strings.ToLower(choice)) }
	nearest := slices.MinFunc(valid, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= len(key)/3+1 {
		return ", and the nearest valid key is " + nearest
	}
	return ", and the nearest valid key is " + nearest + " (of " + strings.Join(valid, ", ") + ")"
}
