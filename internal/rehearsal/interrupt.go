package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/motley/motley/sdk/abi"
)

// mostCuts bounds the machines that interrupted calls cost.
const mostCuts = 3

// interrupt cuts creates and deletes off after each of their writes, as a lost connection or a restart of the host would.
// Each machine serves for one cut of each kind. Unless thorough is set, only a delete of several steps is cut.
func (r *Rehearsal) interrupt(ctx context.Context, first life, thorough bool) error {
	var creates []func(context.Context) (abi.Instance, error)
	if thorough && !r.cloudRuns() {
		ordering, last := r.orderingWrite(), len(first.create.writes)
		for cutAt := ordering; cutAt <= min(last, ordering+mostCuts-1); cutAt++ {
			creates = append(creates, func(ctx context.Context) (abi.Instance, error) { return r.interruptCreate(ctx, cutAt, false) })
		}
		if ordering < last {
			creates = append(creates, func(ctx context.Context) (abi.Instance, error) { return r.interruptCreate(ctx, ordering, true) })
		}
	}
	deletes := min(len(first.deleteSteps), mostCuts)
	if !thorough && deletes == 1 {
		deletes = 0 // To lose its only reply is to repeat it, which the first machine has shown.
	}
	for i := range max(len(creates), deletes) {
		if err := ctx.Err(); err != nil {
			return err
		}
		add := r.addOne
		if i < len(creates) {
			add = creates[i]
		}
		machine, err := add(ctx)
		if err != nil {
			return err
		}
		if i < deletes {
			err = r.interruptDelete(ctx, machine, i+1, first)
		} else {
			err = r.remove(ctx, &call{}, machine)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Rehearsal) addOne(ctx context.Context) (abi.Instance, error) {
	if r.cloudRuns() {
		added, err := r.resize(ctx, 1)
		if err != nil {
			return abi.Instance{}, err
		}
		return r.awaitRunning(ctx, added[0])
	}
	o := r.newOrder()
	if err := r.create(ctx, o); err != nil {
		return o.machine, explain("create", err)
	}
	return r.awaitRunning(ctx, o.machine)
}

func (r *Rehearsal) restart(ctx context.Context) error {
	if r.Plugin.Restart == nil {
		return nil
	}
	return r.Plugin.Restart(context.WithoutCancel(ctx))
}

// interruptCreate repeats the create at once. With listFirst it waits for the listing instead, as the host does when no further scale-up comes.
func (r *Rehearsal) interruptCreate(ctx context.Context, cutAt int, listFirst bool) (abi.Instance, error) {
	o, cut := r.newOrder(), &call{cutAt: cutAt}
	machine, err := r.send(ctx, o, cut)
	if !cut.cut {
		r.Skipped("interrupting a create after its write %d, which it did not reach this time", cutAt)
		return r.settle(ctx, o, machine, err)
	}
	if err := r.restart(ctx); err != nil {
		return machine, err
	}
	step := fmt.Sprintf("a create was cut off after %s", cut.writes[len(cut.writes)-1])
	unlisted := listFirst && cut.writes[len(cut.writes)-1].accepted() && r.awaitNewcomer(ctx) != nil
	if err := ctx.Err(); err != nil {
		return machine, err
	}
	if err := r.create(ctx, o); err != nil {
		return machine, explain(step+", and its retry fails", err)
	}
	const mendLeak = "A retry must find the machine of the earlier call even before it has its name and tags, or return a transient error until it can tell"
	if left, found := o.abandoned(); found {
		return machine, fmt.Errorf("%s, and its retry made another machine, %s. That leaks %s. %s", step, o.machine.ID, left, mendLeak)
	}
	if unlisted && firstAbout(o.machine.ID, cut.writes) >= 0 {
		return machine, fmt.Errorf("%s, and %s was then in no listing, so it leaks if no retry comes. "+
			"List a machine by what the order itself carries, and leave later steps such as tags to finish", step, o.machine.ID)
	}
	if machine, err = r.awaitRunning(ctx, o.machine); err != nil {
		return machine, explain(step+" and repeated, but", err)
	}
	err = r.await(ctx, "listing", func(group abi.Group) (bool, error) {
		if twin := slices.IndexFunc(r.newcomers(group), func(in abi.Instance) bool { return in.Name == o.name }); twin >= 0 {
			return true, fmt.Errorf("%s, and its retry made a second machine named %s. %s", step, o.name, mendLeak)
		}
		return true, nil
	})
	switch {
	case err != nil:
	case listFirst:
		r.Passed("%s, and its machine was listed without a retry", step)
	default:
		r.Passed("%s, and its retry ended with one machine", step)
	}
	return machine, err
}

// settle brings up the machine of a create that has had its first call.
func (r *Rehearsal) settle(ctx context.Context, o *order, machine abi.Instance, err error) (abi.Instance, error) {
	if err == nil {
		err = r.take(o, machine)
	} else if transient(err) {
		err = r.create(ctx, o)
	}
	if err != nil {
		return machine, explain("create", err)
	}
	return r.awaitRunning(ctx, o.machine)
}

func (r *Rehearsal) awaitNewcomer(ctx context.Context) error {
	return r.await(ctx, "no new machine was listed", func(group abi.Group) (bool, error) { return len(r.newcomers(group)) > 0, nil })
}

// abandoned describes a machine that the order's first call made, and that its retries have not found.
func (o *order) abandoned() (string, bool) {
	var retried []write
	for _, c := range o.calls[1:] {
		retried = append(retried, c.accepted()...)
	}
	w, likelyID, found := abandoned(o.calls[0].accepted(), retried, o.name, o.machine.ID)
	return describeAbandoned(w, o.name, likelyID), found
}

func (r *Rehearsal) interruptDelete(ctx context.Context, machine abi.Instance, cutAt int, first life) error {
	// The host repeats a delete that is in progress, so the write to cut may come in a later call.
	cut := &call{cutAt: cutAt}
	for {
		err := r.Plugin.Delete(cut.in(ctx), r.ref(machine))
		if cut.cut || gone(err) || !transient(err) || r.Pause(ctx) != nil {
			break
		}
	}
	if !cut.cut {
		r.Skipped("interrupting a delete after its write %d, which it did not reach this time", cutAt)
		return r.remove(ctx, &call{}, machine)
	}
	if err := r.restart(ctx); err != nil {
		return err
	}
	step := fmt.Sprintf("a delete was cut off after %s", cut.writes[len(cut.writes)-1])
	if err := r.resumeDelete(ctx, machine, cut, first); err != nil {
		return fmt.Errorf("%s, and does not resume: %w. Choose the next step by the machine's state in the cloud", step, err)
	}
	r.Passed("%s, and its retry removed %s", step, machine.ID)
	return nil
}

func (r *Rehearsal) resumeDelete(ctx context.Context, machine abi.Instance, cut *call, first life) error {
	resumed := &call{}
	if err := r.remove(ctx, resumed, machine); err != nil {
		return err
	}
	// Where the first machine has left the listing, this one must too. The host repeats the call meanwhile.
	err := r.await(ctx, machine.ID+" stays listed as deleting", func(group abi.Group) (bool, error) {
		_, listed := find(group, machine.ID)
		if _, lingers := find(group, first.machine.ID); !listed || (lingers && first.machine.ID != machine.ID) {
			return true, nil
		}
		return false, r.delete(ctx, resumed, machine)
	})
	taken := len(distinct(cut.accepted()))
	if err == nil && taken < len(first.deleteSteps) && len(resumed.accepted()) == 0 {
		err = errors.New("its retry succeeds without the step that the first machine had next, " + first.deleteSteps[taken].String())
	}
	if err != nil && r.deleted[machine.ID] {
		r.lost = append(r.lost, machine.ID+", whose delete did not finish")
	}
	return err
}
