package scaler

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/sdk/abi"
)

const lowerRetryEvery = time.Minute

// raise is one move of a size upwards. After an error the same move is repeated, so it cannot count twice.
type raise struct {
	attempts
	from  int
	batch []*inventory.Placeholder
}

func (s *Scaler) startResize(w *groupWork) bool {
	if w.raise == nil {
		if s.awaitsCosts() {
			return false
		}
		batch := w.Request()
		if len(batch) == 0 {
			return s.startLowering(w)
		}
		w.raise, w.Raising = &raise{from: w.Size(), batch: batch}, true
	}
	r := w.raise
	if !s.due(&r.attempts) {
		return false
	}
	req := abi.ResizeRequest{Group: w.Entry.Name, From: r.from, To: r.from + len(r.batch)}
	var size int
	s.attempt(w, change{
		attempts: &r.attempts,
		allowed: func(now time.Time) bool {
			if !s.mayRaise(w, req, now) {
				return false
			}
			w.BeginRaise(req.To)
			return true
		},
		call: func(ctx context.Context, plugin backend.Plugin) (err error) {
			size, err = plugin.Resize(ctx, req)
			return err
		},
		done: func(err *abi.Error, now time.Time) {
			w.EndRaise(w.raise == r && err == nil, err, now)
			if w.raise != r {
				return // This replica has lost charge since. The next listing shows what came of it.
			}
			if err == nil && size == req.To {
				w.raise, w.Raising = nil, false
				s.resized(w, req, r.batch[0].Reason, now)
				return
			}
			if err == nil {
				err = w.rebase(size, now)
			}
			if !r.failed(err, now) {
				w.giveUpRaise(err, now)
			}
		},
	})
	return true
}

func (s *Scaler) mayRaise(w *groupWork, req abi.ResizeRequest, now time.Time) bool {
	facts, cost := s.capacity(w.Group), w.Cost(now)
	facts.Count = max(facts.Count, req.To)
	facts.Budget = facts.Budget.With(max(req.To-cost.Machines-cost.Ordered, 0)) // Someone else may have raised the size.
	refusal := guard.MayResize(facts, req.From, req.To, s.working(w, req))
	switch {
	case refusal == nil:
		return true
	case refusal.Wait:
	case refusal.Rule == guard.Paused || (w.raise.failures == 0 && (refusal.Rule == guard.Maximum || refusal.Rule == guard.Cap)):
		s.dropExcess(w.Group, w.dropRaise(), facts.Excess(), refusal)
		return false
	}
	s.refused(journal.ScaleUpRefused, w.Group, "", refusal)
	if err := postponed(refusal); !refusal.Wait || !w.raise.failed(err, now) {
		w.giveUpRaise(&abi.Error{Kind: abi.Misconfigured, Message: refusal.Cause}, now)
	}
	return false
}

// working counts the machines that a new size must not cost, with those that a Node may be and no listing has shown.
func (s *Scaler) working(w *groupWork, req abi.ResizeRequest) (count int) {
	lowering := req.To < req.From
	for _, in := range w.Instances {
		// The listing that called for a lower size may also be wrong to call a machine deleting.
		if !in.Deleted() && (in.State != abi.Deleting || (lowering && s.Router.Of(in).Ready)) {
			count++
		}
	}
	if unseen, since := w.Unseen(); unseen > 0 {
		count += min(unseen, len(s.Router.Strangers(w.Group, since)))
	}
	if !lowering {
		count -= w.Surge()
	}
	return count
}

// rebase handles a size that someone else has moved, and returns the error to count against the raise.
func (w *groupWork) rebase(size int, now time.Time) *abi.Error {
	r := w.raise
	err := &abi.Error{Kind: abi.Failed, Message: fmt.Sprintf("its size was %d, not the expected %d", size, r.from)}
	switch {
	case size < 0 || size+len(r.batch) > w.Entry.MaxSize:
		return &abi.Error{Kind: abi.Misconfigured, Message: fmt.Sprintf("its size is now %d, so %d more would not fit its maximum of %d", size, len(r.batch), w.Entry.MaxSize)}
	case w.ReadSize(size, now):
		r.from = size
	default:
		// To build on a read that lags would undo the change just made.
		err.Kind = abi.Transient
	}
	return err
}

// dropRaise returns the placeholders that it was for. If the cloud took it after all, the next listing shows that.
func (w *groupWork) dropRaise() []*inventory.Placeholder {
	batch := w.Unrequest(w.raise.batch)
	w.raise, w.Raising = nil, false
	return batch
}

func (w *groupWork) giveUpRaise(err *abi.Error, now time.Time) {
	for _, ph := range w.dropRaise() {
		ph.Fail(err, now)
	}
	w.NoteFailure(err, now)
}

// startLowering takes cancelled capacity out of the size. It goes only by a listing that is newer
// than every change, and is never repeated blindly: too low a size lets the cloud pick a victim.
func (s *Scaler) startLowering(w *groupWork) bool {
	req := abi.ResizeRequest{Group: w.Entry.Name, From: w.Size(), To: max(w.Size()-w.WrittenOff(), w.Entry.MinSize)}
	if req.To >= req.From || !w.Settled() || w.Frozen != nil || s.Paused(w.Group, guard.Down) != nil || !s.due(&w.lowers) {
		return false
	}
	w.Lowering = true
	var size int
	later := func(err *abi.Error, now time.Time) { w.lowers.last, w.lowers.notBefore = err, now.Add(lowerRetryEvery) }
	s.attempt(w, change{
		attempts: &w.lowers,
		ended:    func() { w.Lowering = false },
		allowed: func(now time.Time) bool {
			refusal := guard.MayResize(s.capacity(w.Group), req.From, req.To, s.working(w, req))
			if refusal != nil {
				s.refused(journal.ResizeRefused, w.Group, "", refusal)
				later(postponed(refusal), now)
			}
			return refusal == nil
		},
		call: func(ctx context.Context, plugin backend.Plugin) (err error) {
			size, err = plugin.Resize(ctx, req)
			return err
		},
		done: func(err *abi.Error, now time.Time) {
			if err != nil || size != req.To {
				later(err, now)
				return
			}
			w.lowers.reset()
			s.resized(w, req, "the orders for those machines were cancelled", now)
		},
	})
	return true
}

func (s *Scaler) resized(w *groupWork, req abi.ResizeRequest, reason string, now time.Time) {
	w.Resized(req, now)
	s.Ledger.Ordered()
	s.Journal.Changed(journal.Resized, w.ID, "", fmt.Sprintf("from %d to %d: %s", req.From, req.To, cmp.Or(reason, scaledUp)))
}
