package scaler

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/sdk/abi"
)

func waitsForCreate(ph *inventory.Placeholder) bool {
	return ph.Order != nil && ph.Failure == nil && !ph.Order.InFlight
}

func (s *Scaler) startCreate(w *groupWork) bool {
	next := slices.IndexFunc(w.Placeholders, waitsForCreate)
	// While creates fail, one at a time finds out whether they still do.
	if next < 0 || (w.creates.failures > 0 && w.creates.running > 0) || s.awaitsCosts() || !s.due(&w.creates) {
		return false
	}
	ph, failuresBefore := w.Placeholders[next], w.creates.failures
	ph.Order.InFlight = true
	var req abi.CreateRequest
	var made abi.Instance
	s.attempt(w, change{
		attempts: &w.creates,
		ended:    func() { ph.Order.InFlight = false },
		allowed: func(now time.Time) bool {
			if !s.mayCreate(w, ph, failuresBefore, now) {
				return false
			}
			req = w.Send(ph.Order, now)
			return true
		},
		call: func(ctx context.Context, plugin backend.Plugin) (err error) {
			if made, err = plugin.Create(ctx, req); err != nil {
				return err
			}
			made.Name = cmp.Or(made.Name, req.Name)
			made.State = cmp.Or(made.State, abi.Creating)
			return backend.CheckReply(&made)
		},
		done: func(err *abi.Error, now time.Time) {
			if err == nil {
				s.created(w, ph, made, now)
			} else {
				ph.Order.Failed(err, now)
				w.createFailed(err, failuresBefore, now)
			}
		},
	})
	return true
}

func (s *Scaler) mayCreate(w *groupWork, ph *inventory.Placeholder, failuresBefore int, now time.Time) bool {
	if !slices.Contains(w.Placeholders, ph) {
		return false // It was cancelled, or a listing has filled it.
	}
	facts := s.capacity(w.Group)
	refusal := guard.MayGrow(facts)
	switch {
	case refusal == nil:
		return true
	case refusal.Wait:
		ph.Order.InFlight = false
		s.refused(journal.ScaleUpRefused, w.Group, "", refusal)
		w.createFailed(postponed(refusal), failuresBefore, now)
	default:
		idle := slices.DeleteFunc(slices.Clone(w.Placeholders), func(other *inventory.Placeholder) bool { return !waitsForCreate(other) })
		s.dropExcess(w.Group, append([]*inventory.Placeholder{ph}, idle...), facts.Excess(), refusal)
	}
	return false
}

func (s *Scaler) created(w *groupWork, ph *inventory.Placeholder, made abi.Instance, now time.Time) {
	var in *inventory.Instance
	var duplicate *abi.Error
	if owner := s.Router.OwnerOf(made, ph.Order); owner != "" {
		duplicate = inventory.Duplicate(ph.Order, made.ProviderID, owner)
	} else {
		in, duplicate = w.Created(ph.Order, made, now)
	}
	if duplicate != nil {
		// Each further create might buy a machine that Motley cannot tell from this one.
		s.refused(journal.ScaleUpRefused, w.Group, ph.Order.Name, guard.Refuse(guard.Identity, "%s", duplicate.Message))
		ph.Order.Failed(duplicate, now)
		w.giveUpCreates(duplicate, now)
		return
	}
	w.creates.reset()
	if !slices.ContainsFunc(w.Placeholders, func(other *inventory.Placeholder) bool { return other.Failure != nil }) {
		w.LastFailure = nil
	}
	s.Journal.Log.Info("created a machine", "group", w.ID, "name", made.Name, "id", made.ID)
	if in != nil {
		s.noteBirth(in)
		s.Router.Add(in)
		w.finishes = append(w.finishes, &finish{in: in, attempts: attempts{notBefore: now.Add(firstFinishPause)}})
	}
}

func (w *groupWork) createFailed(err *abi.Error, failuresBefore int, now time.Time) {
	// Creates that fail side by side are one failure, as far as back-off goes.
	if w.creates.failures != failuresBefore && w.creates.last != nil && err.Kind == w.creates.last.Kind {
		return
	}
	if !w.creates.failed(err, now) {
		w.giveUpCreates(err, now)
	}
}

// giveUpCreates fails every create that is not under way: they would meet the same answer.
func (w *groupWork) giveUpCreates(err *abi.Error, now time.Time) {
	for _, ph := range w.Placeholders {
		if waitsForCreate(ph) {
			ph.Fail(err, now)
		}
	}
	w.creates.reset()
	w.NoteFailure(err, now)
}
