package scaler

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/sdk/abi"
)

const firstFinishPause = 2 * time.Second

// finish is a machine that may need further steps.
type finish struct {
	attempts
	in    *inventory.Instance
	steps int
}

// findFinishes keeps the few machines to look at, so that starting work does not cost a walk over all.
func (w *groupWork) findFinishes() {
	known := map[*inventory.Instance]*finish{}
	for _, f := range w.finishes {
		known[f.in] = f
	}
	w.finishes = nil
	for _, in := range w.Instances {
		if in.Unfinished || in.Awaited() {
			w.finishes = append(w.finishes, cmp.Or(known[in], &finish{in: in}))
		}
	}
}

func (w *groupWork) finishing(in *inventory.Instance) bool {
	return slices.ContainsFunc(w.finishes, func(f *finish) bool { return f.in == in && f.running > 0 })
}

func (f *finish) wanted() bool {
	in := f.in
	return in.Unfinished && in.Failure == nil && !in.ShownDeleting() && in.ShadowedBy == nil && !in.Gone() && in.Group.Distrusted() == ""
}

func (s *Scaler) startFinish(w *groupWork) bool {
	if !w.Plugin.Rev.Has(abi.ExportFinish) {
		return false
	}
	for _, f := range w.finishes {
		if f.running == 0 && f.wanted() && s.due(&f.attempts) {
			s.finish(w, f)
			return true
		}
	}
	return false
}

func (s *Scaler) finish(w *groupWork, f *finish) {
	ref := f.in.Ref()
	var reported abi.Instance
	s.attempt(w, change{
		attempts: &f.attempts,
		allowed:  func(time.Time) bool { return f.wanted() },
		call: func(ctx context.Context, plugin backend.Plugin) (err error) {
			if reported, err = plugin.Finish(ctx, ref); err != nil {
				return err
			}
			reported.ID = ref.ID
			return backend.CheckReply(&reported)
		},
		done: func(err *abi.Error, now time.Time) {
			f.in.NoteChange()
			if err != nil {
				if !f.failed(err, now) {
					f.in.Fail(err, now)
				}
				return
			}
			f.in.Finished(reported, now)
			f.steps++
			f.reset()
			f.notBefore = now.Add(backend.Doubled(firstFinishPause, (f.steps+1)/2, backend.LongestBackoff))
		},
	})
}
