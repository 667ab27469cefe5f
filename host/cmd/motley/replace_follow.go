package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/replacer"
	"github.com/motley/motley/host/internal/status"
)

const (
	followEvery = time.Second
	// takenWithin is far longer than the Motley in charge needs to read a request.
	takenWithin = 2 * time.Minute
	goesOn      = "Motley goes on. `motley status` shows how far it is, and `motley replace --cancel` stops it"
)

// follower prints each change to some replacements, until they have ended.
type follower struct {
	*replacing
	keys    []replacementKey
	seen    map[replacementKey]replacer.Status
	trouble string
	// activeSince is when a Motley was last found to have come into charge.
	activeSince time.Time
}

func (r *replacing) follow(ctx context.Context, keys []replacementKey) error {
	f := &follower{replacing: r, keys: keys, seen: map[replacementKey]replacer.Status{}, activeSince: time.Now()}
	limited, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	if !r.cancel {
		r.say("Replacing %d node(s), one at a time. Motley goes on if you interrupt this command.", len(keys))
	}
	for limited.Err() == nil {
		if f.awaitChange(limited) {
			return f.outcome()
		}
		if len(f.seen) < len(keys) && time.Since(f.activeSince) > takenWithin {
			return errors.New("the request is stored, but Motley has not taken it up. `motley status` says if it cannot read requests, and a Motley of an older release ignores them")
		}
	}
	if ctx.Err() != nil {
		return errors.New("interrupted. " + goesOn)
	}
	return fmt.Errorf("the work has not ended within %v. %s", r.timeout, goesOn)
}

// awaitChange looks once, and reports whether all have ended. It rides out a Motley that restarts, as when its own Node is drained.
func (f *follower) awaitChange(ctx context.Context) (ended bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(followEvery):
	}
	report, err := ask(ctx, f.host, "/status", fetchCurrent)
	if ctx.Err() != nil {
		return false
	}
	f.noteTrouble(report, err)
	ended = true
	for _, key := range f.keys {
		if i := slices.IndexFunc(report.Replacements, func(x replacer.Status) bool { return x.Request == key.request && x.Node == key.node }); i >= 0 {
			f.show(key, report.Replacements[i])
		}
		x, seen := f.seen[key]
		ended = ended && seen && !x.Step.Open()
	}
	return ended
}

func (f *follower) noteTrouble(report status.Report, err error) {
	trouble := ""
	if err != nil {
		trouble = "Motley cannot be asked: " + err.Error()
	} else if !report.Active {
		trouble = "No Cluster Autoscaler is calling Motley. The work goes on when one does."
	}
	if trouble != "" {
		f.activeSince = time.Now()
		if trouble != f.trouble {
			f.say("%s  %s", time.Now().Format(time.TimeOnly), trouble)
		}
	}
	f.trouble = trouble
}

func (f *follower) show(key replacementKey, x replacer.Status) {
	last := f.seen[key]
	f.seen[key] = x
	if x.Detail != "" && (x.Step != last.Step || x.Detail != last.Detail) {
		f.say("%s  %s  %s: %s", time.Now().Format(time.TimeOnly), x.Node, x.Step, x.Detail)
	}
}

func (f *follower) outcome() error {
	counts := map[ledger.Step]int{}
	for _, x := range f.seen {
		counts[x.Step]++
	}
	done := counts[ledger.Replaced]
	switch {
	case f.cancel && done > 0:
		return fmt.Errorf("the cancellation came too late for %d of %d node(s)", done, len(f.keys))
	case f.cancel:
		f.say("Cancelled %d of %d replacement(s).", counts[ledger.Cancelled], len(f.keys))
	case done+counts[ledger.Skipped] < len(f.keys):
		return fmt.Errorf("replaced %d of %d node(s): %d failed, and %d were cancelled", done, len(f.keys), counts[ledger.Failed], counts[ledger.Cancelled])
	default:
		f.say("Replaced %d of %d node(s).", done, len(f.keys))
	}
	return nil
}
