package backend

import (
	"context"
	"time"
)

// Runner runs work beside the provider's lock, for the packages whose state that lock guards. Call it with the lock held.
type Runner interface {
	Now() time.Time
	// Go runs call without the lock, and then done with it. rev, which may be nil, stays open meanwhile.
	Go(rev *Revision, call func(context.Context), done func())
	// At runs due with the lock, once the time has come.
	At(when time.Time, due func())
}

// Alarm wakes one piece of work at the earliest time asked for.
type Alarm struct{ at time.Time }

// Set has due run at when, unless the alarm goes off by then already.
func (a *Alarm) Set(run Runner, when time.Time, due func()) {
	if !a.at.IsZero() && !when.Before(a.at) {
		return
	}
	a.at = when
	run.At(when, func() {
		if a.at.Equal(when) {
			a.at = time.Time{}
			due()
		}
	})
}
