package provider

import (
	"time"

	"github.com/motley/motley/sdk/abi"
)

const (
	// A group that hangs leaves room for the others.
	maxGroupChanges = 12

	longestBackoff    = 15 * time.Second
	longestRetryAfter = 10 * time.Minute
	// transientPatience rides out a short outage; a failure would cost the group five minutes of CA's back-off.
	transientPatience = 2 * time.Minute
	// unclassifiedTries is for errors that say nothing of their nature, and for crashes.
	unclassifiedTries = 3
)

// attempts paces one piece of work that may have to be repeated.
type attempts struct {
	running   int
	failures  int
	firstFail time.Time
	notBefore time.Time
	last      *abi.Error
}

// failed records an error and reports whether the work is worth another attempt.
func (a *attempts) failed(err *abi.Error, now time.Time) bool {
	if a.failures == 0 {
		a.firstFail = now
	}
	a.failures++
	a.last = err
	a.notBefore = now.Add(backoff(a.failures, longestBackoff, err))
	switch err.Kind {
	case abi.Transient:
		return a.notBefore.Sub(a.firstFail) <= transientPatience
	case abi.Failed, Crashed:
		return a.failures < unclassifiedTries
	default:
		return false
	}
}

func (a *attempts) reset() { *a = attempts{running: a.running} }

func backoff(failures int, longest time.Duration, err *abi.Error) time.Duration {
	asked := time.Duration(min(err.RetryAfterSeconds, int(longestRetryAfter.Seconds()))) * time.Second
	return max(doubled(time.Second, failures, longest), asked)
}

// doubled is first, doubled for each time after the first, up to longest.
func doubled(first time.Duration, times int, longest time.Duration) time.Duration {
	return min(first<<min(times-1, 16), longest)
}

// drive starts whatever work of m is due. It runs again whenever some ends, so
// all that is to be done follows from the state, and none of it from a queue.
func (p *Provider) drive(m *member) {
	if m.removed || p.ctx.Err() != nil {
		return
	}
	// One start for each group in turn, so that a large order does not hold up a small one.
	for started := true; started; {
		started = false
		for _, g := range m.groups {
			if m.running < MaxChanges && g.hasRoom() && (p.startResize(g) || p.startDelete(g) || p.startCreate(g) || p.startFinish(g)) {
				started = true
			}
		}
	}
}

func (g *group) hasRoom() bool {
	if g.sized() {
		// Every change moves the one size, so they go one at a time.
		return g.leaving == "" && g.running == 0
	}
	return g.leaving == "" && g.running < maxGroupChanges
}

// due reports whether a's back-off is over. If not, m is driven again when it is.
func (p *Provider) due(m *member, a *attempts) bool {
	now, at := p.clock.Now(), a.notBefore
	if !now.Before(at) {
		return true
	}
	if m.wakeAt.IsZero() || at.Before(m.wakeAt) {
		m.wakeAt = at
		alarm := p.clock.After(at.Sub(now))
		p.work.Go(func() {
			select {
			case <-p.ctx.Done():
			case <-alarm:
				p.mu.Lock()
				defer p.mu.Unlock()
				if m.wakeAt.Equal(at) {
					m.wakeAt = time.Time{}
					p.drive(m)
				}
			}
		})
	}
	return false
}

// change runs one call that changes the cloud, and then done with its error.
func (p *Provider) change(g *group, a *attempts, call func(Plugin) error, done func(err *abi.Error, now time.Time)) {
	m, rev := g.member, g.member.rev
	m.running++
	g.running++
	a.running++
	var failure *abi.Error
	p.background(rev, func() {
		if err := call(rev.Plugin); err != nil {
			failure = abi.ErrorFrom(err)
		}
	}, func() {
		m.running--
		g.running--
		a.running--
		now := p.clock.Now()
		p.noteChange(g, now)
		done(failure, now)
		g.recount()
		p.drive(m)
	})
}

// noteChange makes listings that began earlier stale for g, and brings the next one forward.
func (p *Provider) noteChange(g *group, now time.Time) {
	g.changedAt, g.settled = p.nextMoment(), false
	g.member.changedAt, g.member.changedTime = g.changedAt, now
}
