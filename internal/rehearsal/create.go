package rehearsal

import (
	"context"
	"errors"
	"fmt"

	"github.com/motley/motley/sdk/abi"
)

// errNoCapacity ends a rehearsal early, and is no fault of the plugin.
var errNoCapacity = errors.New("the cloud has no further machine")

// order is one name that create was called with.
type order struct {
	name string
	// calls watched each of those calls.
	calls []*call
	// machine has no ID until a call has returned it. Its name is the order's.
	machine abi.Instance
}

func (r *Rehearsal) newOrder() *order {
	o := &order{name: r.Name}
	if len(r.orders) > 0 {
		o.name = fmt.Sprint(r.Name, "-", len(r.orders)+1)
	}
	r.orders = append(r.orders, o)
	return o
}

// send makes one call. It touches nothing but o, so that several can run side by side.
func (r *Rehearsal) send(ctx context.Context, o *order, watched *call) (abi.Instance, error) {
	o.calls = append(o.calls, watched)
	return r.Plugin.Create(watched.in(ctx), abi.CreateRequest{Group: r.Group, Name: o.name, Retry: len(o.calls) > 1})
}

// take never accepts a machine that was there before, since whatever it accepts is deleted.
func (r *Rehearsal) take(o *order, machine abi.Instance) error {
	if machine.ID == "" {
		return errors.New("its instance has no id; return the one under which the machine is listed")
	}
	if r.older[machine.ID] || o.merelyFound(machine) {
		return fmt.Errorf("it returned %s, which was there before; return only the machine with the name that was asked for", machine.ID)
	}
	machine.Name = o.name
	o.machine = machine
	r.note(machine)
	return nil
}

// merelyFound reports whether the last call only read the cloud, and returned another machine than the order's.
// That may be another cluster's, which no listing shows.
func (o *order) merelyFound(machine abi.Instance) bool {
	last := o.calls[len(o.calls)-1]
	if last.requests == 0 || len(last.accepted()) > 0 {
		return false
	}
	if o.machine.ID != "" {
		return machine.ID != o.machine.ID
	}
	return machine.Name != "" && machine.Name != o.name && firstAbout(machine.ID, o.calls[0].writes) < 0
}

// create repeats the call as the host does, until it returns a machine.
func (r *Rehearsal) create(ctx context.Context, o *order) error {
	for {
		machine, err := r.send(ctx, o, &call{})
		if err == nil {
			return r.take(o, machine)
		}
		if !transient(err) || r.Pause(ctx) != nil {
			return err
		}
	}
}

func (r *Rehearsal) createTwice(ctx context.Context) (abi.Instance, *call, error) {
	o := r.newOrder()
	if err := r.create(ctx, o); err != nil {
		return o.machine, nil, fmt.Errorf("create: %w", err)
	}
	first := o.machine
	r.Passed("created %s as %s", o.name, first.ID)

	const mend = "the host repeats a create whose reply was lost, so return the machine of that name if there is one"
	if err := r.create(ctx, o); err != nil {
		return first, nil, fmt.Errorf("a second create of %s fails: %w; %s", o.name, err, mend)
	}
	if o.machine.ID != first.ID {
		return first, nil, fmt.Errorf("a second create of %s made another machine, %s; %s", o.name, o.machine.ID, mend)
	}
	r.Passed("a second create returned the same machine")
	return first, o.calls[0], nil
}

// orderingWrite returns the number of the write by which a create makes its machine, and 1 if that cannot be told.
// A short ID can occur in an earlier write by chance, so it takes the latest of all creates so far.
func (r *Rehearsal) orderingWrite() int {
	number := 1
	for _, o := range r.orders {
		if writes := o.calls[0].writes; o.machine.ID != "" && len(writes) == len(o.calls[0].accepted()) {
			number = max(number, firstAbout(o.machine.ID, writes)+1)
		}
	}
	return number
}

// explain marks the errors that come of asking for more machines than the cloud has to give.
func explain(step string, err error) error {
	if kind := abi.ErrorFrom(err).Kind; kind == abi.SoldOut || kind == abi.OverQuota {
		return fmt.Errorf("%w: %w", errNoCapacity, err)
	}
	return fmt.Errorf("%s: %w", step, err)
}
