package status

import "testing"

// A repeated name would fail every scrape.
func TestNoTwoMetricsShareAName(t *testing.T) {
	seen := map[string]bool{}
	for _, d := range Definitions() {
		if seen[d.Name] {
			t.Errorf("%s is defined twice", d.Name)
		}
		seen[d.Name] = true
	}
}
