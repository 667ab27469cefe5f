// Package paired measures two things side by side, so that a machine's changing speed falls on both.
package paired

import (
	"slices"
	"testing"
	"time"
)

// Compare reports the medians of pairs that run back to back, each side going first in turn, and the median of their ratios.
func Compare(b *testing.B, pairs int, measured, baseline func() time.Duration) {
	var ours, theirs, ratios []float64
	for i := range pairs {
		var a, z time.Duration
		if i%2 == 0 {
			a, z = measured(), baseline()
		} else {
			z, a = baseline(), measured()
		}
		ours, theirs, ratios = append(ours, a.Seconds()), append(theirs, z.Seconds()), append(ratios, a.Seconds()/z.Seconds())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(Median(ours), "s")
	b.ReportMetric(Median(theirs), "baseline-s")
	b.ReportMetric(Median(ratios), "ratio")
}

// Median is the middle value.
func Median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
