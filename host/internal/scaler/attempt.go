package scaler

import (
	"context"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/sdk/abi"
)

const (
	// transientPatience rides out a short outage; a failure would cost the group five minutes of CA's back-off.
	transientPatience = 2 * time.Minute
	clusterTimeout    = 10 * time.Second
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
	a.notBefore = now.Add(backend.Backoff(a.failures, backend.LongestBackoff, err))
	switch err.Kind {
	case abi.Transient:
		return a.notBefore.Sub(a.firstFail) <= transientPatience
	case abi.Failed, backend.Crashed:
		return a.failures < backend.UnclassifiedTries
	default:
		return false
	}
}

func (a *attempts) reset() { *a = attempts{running: a.running} }

// due reports whether a's back-off is over. If not, the scaler wakes when it is.
func (s *Scaler) due(a *attempts) bool {
	if s.Runner.Now().Before(a.notBefore) {
		s.wakeAt(a.notBefore)
		return false
	}
	return true
}

// change is one attempt at changing a cloud. Its functions run with the lock, but for read and call.
type change struct {
	attempts *attempts
	// read, if set, asks the API server, after the ledger is written.
	read func(context.Context)
	// allowed asks the guard, and deals with a refusal.
	allowed func(now time.Time) bool
	call    func(context.Context, backend.Plugin) error
	// done gets the call's error.
	done func(err *abi.Error, now time.Time)
	// ended, if set, runs first in every case.
	ended func()
}

// attempt is the only way to a plugin's create, finish, resize and delete. The order is in the
// ledger first, and nothing releases the lock between the guard's word and the start of the call.
func (s *Scaler) attempt(w *groupWork, c change) {
	t := s.term
	w.BeginChange()
	c.attempts.running++
	end := func(then func(now time.Time)) {
		w.EndChange()
		c.attempts.running--
		if c.ended != nil {
			c.ended()
		}
		then(s.Runner.Now())
		w.Recount()
		s.Ledger.Changed()
		s.startDueWorkAfter(w.Plugin, w.Group)
	}
	call := func() {
		if s.term != t || w.Leaving != "" || !c.allowed(s.Runner.Now()) {
			end(func(time.Time) {})
			return
		}
		var failure *abi.Error
		rev := w.Plugin.Rev
		s.Runner.Go(rev, func(ctx context.Context) {
			if err := c.call(ctx, rev.Plugin); err != nil {
				failure = abi.ErrorFrom(err)
			}
		}, func() {
			end(func(now time.Time) {
				w.NoteChange(now)
				c.done(failure, now)
			})
		})
	}
	s.Ledger.Then(func() {
		s.Runner.Go(nil, func(ctx context.Context) {
			if c.read != nil {
				ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
				defer cancel()
				c.read(ctx)
			}
		}, call)
	})
}

// postponed is the error to count for an attempt that the guard holds back for now.
func postponed(refusal *guard.Refusal) *abi.Error {
	return &abi.Error{Kind: abi.Transient, Message: refusal.Cause, Fix: "Motley tries again by itself."}
}
