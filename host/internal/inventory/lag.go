package inventory

import "time"

// longestRaiseLag is how long a lower size is disbelieved while no listing has shown a raise. To build on
// that size would have the cloud delete machines, whereas waiting only delays a scale-up.
const longestRaiseLag = 5 * time.Minute

// lastWrites are the changes of a size that reads may still lag behind.
type lastWrites struct {
	raisedFrom  int
	raisedAt    time.Time
	raiseListed bool
	// loweredFrom is the highest size before the deletions and lowerings that ended at loweredAt.
	loweredFrom int
	loweredAt   time.Time
}

func (w *lastWrites) noteLowered(from int, now time.Time) {
	if now.Sub(w.loweredAt) >= listingLag {
		w.loweredFrom = 0
	}
	w.loweredFrom, w.loweredAt = max(w.loweredFrom, from), now
}

func (w *lastWrites) raiseMayLag(now time.Time) bool {
	age := now.Sub(w.raisedAt)
	return age < listingLag || (!w.raiseListed && age < longestRaiseLag)
}

// lags reports whether a size that the cloud gives may be from before Motley's own last changes.
func (g *Group) lags(size int, now time.Time) bool {
	if size < g.size {
		return g.raiseMayLag(now)
	}
	return size > g.size && size <= g.loweredFrom && now.Sub(g.loweredAt) < listingLag
}

// ReadSize notes a size that the cloud gave in place of the expected one. It reports false for one that only lags.
func (g *Group) ReadSize(size int, now time.Time) bool {
	if g.lags(size, now) {
		return false
	}
	g.size = size
	return true
}
