package rehearsal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/motley/motley/sdk/abi"
)

// longestHold frees a call that waits for a lock which a held one has.
const longestHold = 10 * time.Second

const mendRace = "choose another ID within the call when one is taken, or limit the plugin to one change at a time (MaxParallelChanges in sdk.Info)"

func (r *Rehearsal) parallelChanges() int { return cmp.Or(r.Plugin.ParallelChanges, MostMachines) }

// sideBySide runs n calls, as many at a time as the plugin takes. Each is held before its write holdAt until
// the others have come as far, so all have read the cloud before any changes it, and a race shows every time.
func (r *Rehearsal) sideBySide(n, holdAt int, run func(i int, watched *call)) {
	for from := 0; from < n; from += r.parallelChanges() {
		var calls []*call
		var ended []chan struct{}
		for i := from; i < min(n, from+r.parallelChanges()); i++ {
			c, end := &call{holdAt: holdAt, held: make(chan struct{}), released: make(chan struct{})}, make(chan struct{})
			calls, ended = append(calls, c), append(ended, end)
			go func() {
				defer close(end)
				run(i, c)
			}()
			select {
			case <-c.held:
			case <-end:
			case <-time.After(longestHold):
			}
		}
		for i, c := range calls {
			close(c.released)
			if !r.Sandboxed {
				<-ended[i]
			}
		}
		for _, end := range ended {
			<-end
		}
	}
}

// Overlaps reports whether a call runs side by side with others.
func Overlaps(ctx context.Context) bool {
	c, ok := ctx.Value(callKey{}).(*call)
	return ok && c.holdAt > 0
}

func (r *Rehearsal) severalAtOnce(ctx context.Context, n int) error {
	add := r.createAtOnce
	if r.cloudRuns() {
		add = r.resize
	}
	machines, err := add(ctx, n)
	if err != nil {
		return err
	}
	for i, machine := range machines {
		if machines[i], err = r.awaitRunning(ctx, machine); err != nil {
			return explain("with several machines at once", err)
		}
	}
	r.Passed("added %d machines, %d at a time, and all are listed as running", n, min(n, r.parallelChanges()))

	failures := make([]error, n)
	r.sideBySide(n, 1, func(i int, watched *call) { failures[i] = r.Plugin.Delete(watched.in(ctx), r.ref(machines[i])) })
	for i, err := range failures {
		if !gone(err) && !transient(err) {
			return fmt.Errorf("deleting %s beside others fails, though one alone works: %w", machines[i].ID, err)
		}
	}
	if err := r.remove(ctx, &call{}, machines...); err != nil {
		return fmt.Errorf("with several deletes at once: %w", err)
	}
	r.Passed("deleted those side by side")
	return nil
}

func (r *Rehearsal) createAtOnce(ctx context.Context, n int) ([]abi.Instance, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	holdAt := r.orderingWrite()
	orders, machines, failures := make([]*order, n), make([]abi.Instance, n), make([]error, n)
	for i := range orders {
		orders[i] = r.newOrder()
	}
	r.sideBySide(n, holdAt, func(i int, watched *call) { machines[i], failures[i] = r.send(ctx, orders[i], watched) })
	// Every machine is noted before any verdict, so that the clean-up knows them all.
	for i, o := range orders {
		if failures[i] == nil {
			failures[i] = r.take(o, machines[i])
		}
	}
	for i, o := range orders {
		if err := findRace(o, failures[i], orders); err != nil {
			return nil, err
		}
	}
	for i, o := range orders {
		err := failures[i]
		if err != nil && transient(err) {
			err = r.create(ctx, o)
		}
		if err != nil {
			return nil, explain("creating "+o.name+" beside others fails, though one alone works", err)
		}
		if err := findRace(o, nil, orders); err != nil {
			return nil, err
		}
		machines[i] = o.machine
	}
	return machines, nil
}

// findRace holds one order against the others that were made beside it.
func findRace(o *order, failure error, orders []*order) error {
	for _, other := range slices.DeleteFunc(slices.Clone(orders), func(other *order) bool { return other == o || other.machine.ID == "" }) {
		id := other.machine.ID
		if id == o.machine.ID {
			return fmt.Errorf("creates race for an ID: those of %s and %s both returned %s; %s", o.name, other.name, id, mendRace)
		}
		if refused, found := collision(o.calls[0].writes, other.calls[0].writes, id); found && failure != nil {
			return fmt.Errorf("creates race for an ID: %s got %s, and %s asked for the same in %s, which failed: %w; %s", other.name, id, o.name, refused, failure, mendRace)
		}
	}
	return nil
}
