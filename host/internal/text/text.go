// Package text makes what plugins and users wrote safe to show.
package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Masked stands in for a secret.
const Masked = "[masked]"

// shortestSecret keeps a value such as "true" from being masked wherever it occurs.
const shortestSecret = 6

// Line returns s as one printable line of at most longest bytes, and an ellipsis if it was cut.
func Line(s string, longest int) string {
	if len(s) > longest {
		s = s[:longest] + "…"
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, strings.ToValidUTF8(s, ""))
}

// JSON escapes what an encoder leaves in a document and a terminal may obey, such as the controls above 0x7e. The values stay the same.
func JSON(document string) string {
	var out strings.Builder
	for _, r := range document {
		if r <= '~' || unicode.IsPrint(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// Masker returns a replacer that hides each secret, whole and line by line.
func Masker(secrets []string) *strings.Replacer {
	var pieces []string
	for _, secret := range secrets {
		pieces = append(pieces, strings.TrimSpace(secret))
		for line := range strings.Lines(secret) {
			pieces = append(pieces, strings.TrimSpace(line))
		}
	}
	// The replacer takes the first match, which must be the longest.
	slices.SortFunc(pieces, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, piece := range slices.Compact(pieces) {
		if len(piece) >= shortestSecret {
			pairs = append(pairs, piece, Masked)
		}
	}
	return strings.NewReplacer(pairs...)
}
