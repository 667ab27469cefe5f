// Package paired measures two things side by side, so that a machine's changing speed falls on both.
package paired

import (
	"slices"
	"testing"
	"time"
)

// Compare reports the medians of pairs that run back to back, each side going first in turn, and returns the median of their ratios.
func Compare(b *testing.B, pairs int, measured, baseline func() time.Duration) (ratio float64) {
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
	return Median(ratios)
}

// Within reports a figure, and fails the benchmark if it is above its aim.
func Within(b *testing.B, unit string, figure, aim float64) {
	b.Helper()
	if b.ReportMetric(figure, unit); figure > aim {
		b.Errorf("%s is %.2f, and the aim is %v", unit, figure, aim)
	}
}

// Median is the middle value.
func Median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
