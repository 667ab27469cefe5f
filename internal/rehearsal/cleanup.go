package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/motley/motley/sdk/abi"
)

// briefLooks is how often the clean-up looks for what may never come.
const briefLooks = 6

// cleanUp goes on past each failure, and its error names all that may be left.
func (r *Rehearsal) cleanUp(ctx context.Context) error {
	left := r.findUnanswered(ctx)
	for _, machine := range r.made {
		if r.deleted[machine.ID] {
			continue
		}
		if err := r.delete(ctx, &call{}, machine); err != nil {
			left = append(left, err)
			r.deleted[machine.ID] = true // It is named once.
		}
	}
	if r.resized > 0 {
		left = append(left, r.restoreSize(ctx))
	}
	var staying, going []string
	err := r.lookBriefly(ctx, func(group abi.Group) bool {
		staying, going = nil, nil
		for _, machine := range r.made {
			if listed, ok := find(group, machine.ID); ok && listed.State == abi.Deleting {
				going = append(going, machine.ID)
			} else if ok && !r.deleted[machine.ID] {
				staying = append(staying, machine.ID)
			}
		}
		return len(staying) == 0
	})
	if len(staying) > 0 {
		left = append(left, errors.New("still listed: "+strings.Join(staying, ", ")))
	}
	for _, machine := range r.lost {
		left = append(left, errors.New(machine))
	}
	all := errors.Join(append(left, err)...)
	if all == nil && len(going) > 0 {
		r.Skipped("waiting for the cloud to finish deleting %s", strings.Join(going, ", "))
	}
	return all
}

// findUnanswered notes the machines that creates made without returning them, and describes those that it cannot find.
func (r *Rehearsal) findUnanswered(ctx context.Context) (left []error) {
	var open []*order
	for _, o := range r.orders {
		// The rehearsal cut this one off itself, so it owes the retry.
		if o.machine.ID == "" && len(o.calls) > 0 && o.calls[0].cut {
			_ = r.create(ctx, o) // If it fails, the order is named below.
		}
		if o.machine.ID == "" && o.mayHaveMade() {
			open = append(open, o)
		}
	}
	found := map[string]int{}
	_ = r.lookBriefly(ctx, func(group abi.Group) bool { // The last look of the clean-up reports a listing that fails.
		for _, machine := range r.newcomers(group) {
			if slices.ContainsFunc(r.orders, func(o *order) bool { return o.name == machine.Name }) {
				r.note(machine)
				found[machine.Name]++
			}
		}
		open = slices.DeleteFunc(open, func(o *order) bool { return found[o.name] > 0 })
		return len(open) == 0
	})
	for _, o := range open {
		left = append(left, errors.New("no listing shows "+o.name+", though the cloud may have taken its order"))
	}
	for _, o := range r.orders {
		if o.machine.ID == "" || !o.calls[0].cut || found[o.name] > 0 {
			continue
		}
		if machine, ok := o.abandoned(); ok {
			left = append(left, errors.New(machine))
		}
	}
	return left
}

// mayHaveMade reports whether any write was accepted, or had no reply.
func (o *order) mayHaveMade() bool {
	return slices.ContainsFunc(o.calls, func(c *call) bool {
		return slices.ContainsFunc(c.writes, func(w write) bool { return w.accepted() || w.status == 0 })
	})
}

// restoreSize cancels the capacity that was asked for and never filled.
func (r *Rehearsal) restoreSize(ctx context.Context) error {
	want, from := *r.before.Size, r.resized
	if group, err := r.look(ctx); err == nil && group.Size != nil && *group.Size <= r.resized {
		from = *group.Size
	}
	if from == want {
		return nil
	}
	size, err := r.setSize(ctx, max(from, want+1), want)
	if err == nil && size != want {
		err = fmt.Errorf("its size is %d, and was %d", size, want)
	}
	return err
}

// lookBriefly returns the error of its last look.
func (r *Rehearsal) lookBriefly(ctx context.Context, done func(abi.Group) bool) error {
	for looks := 1; ; looks++ {
		group, err := r.look(ctx)
		if (err == nil && done(group)) || looks == briefLooks || r.Pause(ctx) != nil {
			return err
		}
	}
}
