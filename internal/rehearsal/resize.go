package rehearsal

import (
	"context"
	"fmt"

	"github.com/motley/motley/sdk/abi"
)

// resize adds n machines to a group that the cloud runs, and returns them once they are listed.
func (r *Rehearsal) resize(ctx context.Context, n int) (added []abi.Instance, err error) {
	from := *r.before.Size
	r.resized = from + n
	for _, attempt := range []string{"resize", "the same resize, repeated,"} {
		size, err := r.setSize(ctx, from, from+n)
		if err != nil {
			return nil, fmt.Errorf("%s fails: %w", attempt, err)
		}
		if size != from+n {
			return nil, fmt.Errorf("%s from %d to %d gives %d; set the size only if it still equals from, and return what it then is", attempt, from, from+n, size)
		}
	}
	r.Passed("resized from %d to %d, twice", from, from+n)
	err = r.await(ctx, "no new machine was listed after the resize, or too few", func(group abi.Group) (bool, error) {
		added = r.newcomers(group)
		switch {
		case len(added) > n:
			count := len(added)
			added = nil
			return true, fmt.Errorf("%d new machines appeared, so none is deleted; rehearse in a group that nothing else scales", count)
		case len(added) < n && group.Failure != nil:
			return true, fmt.Errorf("the cloud cannot add a machine: %w", group.Failure)
		}
		return len(added) == n, nil
	})
	for _, machine := range added {
		r.note(machine)
	}
	return added, err
}

func (r *Rehearsal) setSize(ctx context.Context, from, to int) (int, error) {
	for {
		size, err := r.Plugin.Resize(ctx, abi.ResizeRequest{Group: r.Group, From: from, To: to})
		if err == nil || !transient(err) || r.Pause(ctx) != nil {
			return size, err
		}
	}
}
