package rehearsal

import (
	"context"
	"fmt"

	"github.com/motley/motley/sdk/abi"
)

// delete repeats the call as the host does, until it succeeds.
func (r *Rehearsal) delete(ctx context.Context, watched *call, machine abi.Instance) error {
	for {
		err := r.Plugin.Delete(watched.in(ctx), r.ref(machine))
		if gone(err) {
			return nil
		}
		if !transient(err) {
			return fmt.Errorf("deleting %s: %w", machine.ID, err)
		}
		if ended := r.Pause(ctx); ended != nil {
			return fmt.Errorf("deleting %s: %w (%w)", machine.ID, err, ended)
		}
	}
}

// gone reports whether the host takes a delete's answer for success.
func gone(err error) bool { return err == nil || abi.ErrorFrom(err).Kind == abi.NotFound }

// remove deletes each machine twice, and makes sure that exactly those go.
func (r *Rehearsal) remove(ctx context.Context, watched *call, machines ...abi.Instance) error {
	for _, machine := range machines {
		if err := r.delete(ctx, watched, machine); err != nil {
			return err
		}
		if err := r.delete(ctx, watched, machine); err != nil {
			return fmt.Errorf("%w; for a machine that is gone or going, return nil or a not-found error", err)
		}
	}
	var after abi.Group
	for _, machine := range machines {
		err := r.await(ctx, machine.ID+" is still listed, and not as deleting, though delete succeeded", func(group abi.Group) (bool, error) {
			after = group
			return !stays(group, machine.ID), nil
		})
		if err != nil {
			return err
		}
		r.deleted[machine.ID] = true
	}
	restored := func(group abi.Group) bool {
		after = group
		return !r.cloudRuns() || group.Size == nil || *group.Size == *r.before.Size
	}
	// A cloud may show the size later than the machines.
	if !restored(after) {
		if err := r.lookBriefly(ctx, restored); err != nil {
			return err
		}
	}
	if !restored(after) {
		return fmt.Errorf("the size is %d after the delete, not %d; deleting a machine, however often, must lower it by one", *after.Size, *r.before.Size)
	}
	r.resized = 0
	for _, other := range r.before.Instances {
		if other.State != abi.Deleting && !stays(after, other.ID) {
			return fmt.Errorf("%s went too; delete must remove exactly the machine that it is given", other.ID)
		}
	}
	return nil
}

// stays reports whether a machine is listed, and not as deleting.
func stays(group abi.Group, id string) bool {
	listed, ok := find(group, id)
	return ok && listed.State != abi.Deleting
}
