package module

import "testing"

func TestTheLowestLimitOnChangesApplies(t *testing.T) {
	for _, c := range []struct{ plugin, manifest, want int }{{0, 0, 16}, {1, 0, 1}, {0, 2, 2}, {1, 8, 1}, {8, 2, 2}, {99, 0, 16}} {
		if got := changeLimit(c.plugin, c.manifest); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
