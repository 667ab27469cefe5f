package rehearsal

import (
	"context"
	"errors"
	"fmt"

	"github.com/motley/motley/sdk/abi"
)

func (r *Rehearsal) create(ctx context.Context) error {
	if r.Plugin.Create == nil {
		return fmt.Errorf("group %s has no size, so it grows by create; implement that", r.Group)
	}
	r.ordered = true
	first, err := r.order(ctx, false)
	if err != nil {
		return fmt.Errorf("create: %w", err)
	}
	r.made = append(r.made, first)
	r.Passed("created %s as %s", r.Name, first.ID)

	const mend = "the host repeats a create whose reply was lost, so return the machine of that name if there is one"
	second, err := r.order(ctx, true)
	if err != nil {
		return fmt.Errorf("a second create of %s fails: %w; %s", r.Name, err, mend)
	}
	if second.ID != first.ID {
		r.made = append(r.made, second)
		return fmt.Errorf("a second create of %s made another machine, %s; %s", r.Name, second.ID, mend)
	}
	r.Passed("a second create returned the same machine")
	return nil
}

// order never returns a machine that was there before, since whatever it returns is deleted.
func (r *Rehearsal) order(ctx context.Context, retry bool) (abi.Instance, error) {
	for ; ; retry = true {
		machine, err := r.Plugin.Create(ctx, abi.CreateRequest{Group: r.Group, Name: r.Name, Retry: retry})
		switch _, old := find(r.before, machine.ID); {
		case err != nil && transient(err) && r.Pause(ctx) == nil:
		case err != nil:
			return machine, err
		case machine.ID == "":
			return machine, errors.New("its instance has no id; return the one under which the machine is listed")
		case old:
			return machine, fmt.Errorf("it returned %s, which was there before; return only the machine with the name that was asked for", machine.ID)
		default:
			return machine, nil
		}
	}
}

func (r *Rehearsal) resize(ctx context.Context) error {
	from := *r.before.Size
	if r.Plugin.Resize == nil {
		return fmt.Errorf("group %s has a size, so it grows by resize; implement that", r.Group)
	}
	// Only then is the next machine to appear the rehearsal's own.
	if from != len(r.before.Instances) {
		return fmt.Errorf("group %s has %d machines and a size of %d; rehearse in one that is at rest", r.Group, len(r.before.Instances), from)
	}
	r.ordered = true
	for _, attempt := range []string{"resize", "the same resize, repeated,"} {
		size, err := r.Plugin.Resize(ctx, abi.ResizeRequest{Group: r.Group, From: from, To: from + 1})
		if err != nil {
			return fmt.Errorf("%s fails: %w", attempt, err)
		}
		if size != from+1 {
			return fmt.Errorf("%s from %d to %d gives %d; set the size only if it still equals from, and return what it then is", attempt, from, from+1, size)
		}
	}
	r.Passed("resized from %d to %d, twice", from, from+1)
	return r.await(ctx, "no new machine was listed after the resize", func(group abi.Group) (bool, error) {
		switch fresh := r.newcomers(group); {
		case len(fresh) > 1:
			return true, fmt.Errorf("%d new machines appeared, so none is deleted; rehearse in a group that nothing else scales", len(fresh))
		case len(fresh) == 1:
			r.made = fresh
			return true, nil
		case group.Failure != nil:
			return true, fmt.Errorf("the cloud cannot add a machine: %w", group.Failure)
		}
		return false, nil
	})
}
