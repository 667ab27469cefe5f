package rehearsal

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/motley/motley/sdk/abi"
)

func (r *Rehearsal) look(ctx context.Context) (abi.Group, error) {
	listing, err := r.Plugin.List(ctx)
	if err != nil {
		return abi.Group{}, fmt.Errorf("listing: %w", err)
	}
	return r.groupIn(listing)
}

// lookFirst notes what there is before the rehearsal changes anything.
func (r *Rehearsal) lookFirst(ctx context.Context) error {
	listing, err := r.Plugin.List(ctx)
	if err != nil {
		return fmt.Errorf("listing: %w", err)
	}
	r.older = map[string]bool{}
	for _, group := range listing.Groups {
		for _, machine := range group.Instances {
			r.older[machine.ID] = true
		}
	}
	for _, machine := range listing.Fixed {
		r.older[machine.ID] = true
	}
	r.before, err = r.groupIn(listing)
	return err
}

func (r *Rehearsal) groupIn(listing abi.Listing) (abi.Group, error) {
	var names []string
	for _, group := range listing.Groups {
		names = append(names, group.Name)
		if group.Name == r.Group {
			return group, nil
		}
	}
	return abi.Group{}, fmt.Errorf("it lists no group %q, only %q", r.Group, names)
}

// await looks at the group until done, and rides out Transient errors as the host does.
func (r *Rehearsal) await(ctx context.Context, unmet string, done func(abi.Group) (bool, error)) error {
	for {
		group, err := r.look(ctx)
		if err == nil {
			var ok bool
			if ok, err = done(group); ok {
				return err
			}
		}
		if err != nil && !transient(err) {
			return err
		}
		if ended := r.Pause(ctx); ended != nil {
			return fmt.Errorf("%s (%w)", unmet, cmp.Or(err, ended))
		}
	}
}

// transient reports whether the host would repeat the call that gave err.
func transient(err error) bool {
	kind := abi.ErrorFrom(err).Kind
	return kind == abi.Transient || kind == abi.InProgress
}

func find(group abi.Group, id string) (abi.Instance, bool) {
	at := slices.IndexFunc(group.Instances, func(in abi.Instance) bool { return in.ID == id })
	if at < 0 {
		return abi.Instance{}, false
	}
	return group.Instances[at], true
}

func (r *Rehearsal) ref(machine abi.Instance) abi.InstanceRef {
	return abi.InstanceRef{Group: r.Group, ID: machine.ID, Name: machine.Name}
}

func (r *Rehearsal) awaitRunning(ctx context.Context, machine abi.Instance) (abi.Instance, error) {
	id, name := machine.ID, machine.Name
	err := r.await(ctx, id+" was never listed as running; the listing must find what create made, under the same ID", func(group abi.Group) (bool, error) {
		listed, ok := find(group, id)
		if ok {
			machine = listed
		}
		if machine.Unfinished && machine.Error == nil {
			if r.Plugin.Finish == nil {
				return false, fmt.Errorf("%s is marked unfinished, but there is no finish; implement it", id)
			}
			finished, err := r.Plugin.Finish(ctx, r.ref(machine))
			if err != nil {
				return false, fmt.Errorf("finish: %w", err)
			}
			machine.Unfinished, machine.Error, ok = finished.Unfinished, finished.Error, false
		}
		if machine.Error != nil {
			return true, fmt.Errorf("%s failed to come up: %w", id, machine.Error)
		}
		return ok && cmp.Or(machine.State, abi.Running) == abi.Running, nil
	})
	if err == nil && !r.cloudRuns() && machine.Name != name {
		err = fmt.Errorf("%s is listed with the name %q, not %q; by that name the host finds a machine whose reply was lost", id, machine.Name, name)
	}
	return machine, err
}

// newcomers returns the machines that were not there before, and that the rehearsal has yet to note as its own.
func (r *Rehearsal) newcomers(group abi.Group) []abi.Instance {
	return slices.DeleteFunc(slices.Clone(group.Instances), func(in abi.Instance) bool {
		return r.older[in.ID] || r.has(in.ID) || (r.deleted[in.ID] && in.State == abi.Deleting)
	})
}

// has reports whether a machine is the rehearsal's, and not deleted.
func (r *Rehearsal) has(id string) bool {
	return !r.deleted[id] && slices.ContainsFunc(r.made, func(in abi.Instance) bool { return in.ID == id })
}

// note takes a machine as the rehearsal's own. A cloud may give it the ID of a deleted one.
func (r *Rehearsal) note(machine abi.Instance) {
	r.made = append(slices.DeleteFunc(r.made, func(in abi.Instance) bool { return in.ID == machine.ID }), machine)
	delete(r.deleted, machine.ID)
}
