// Package rehearsal takes machines through their whole lives as the host may: with calls that are repeated, made side by side, and cut off.
//
// The test kit and `motley plugin check` share it, so it imports nothing but the ABI.
package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/motley/motley/sdk/abi"
)

const (
	// MostMachines is how many changes the host makes side by side.
	MostMachines    = 16
	defaultMachines = 3
)

// Plugin holds a plugin's exports. Those that it lacks are nil.
// So is Claim for a plugin without prefixes, which may go by labels that only a real Node has.
//
// Each export must pass its requests through [Send].
type Plugin struct {
	Claim  func(context.Context, abi.Node) (abi.Claim, error)
	List   func(context.Context) (abi.Listing, error)
	Create func(context.Context, abi.CreateRequest) (abi.Instance, error)
	Finish func(context.Context, abi.InstanceRef) (abi.Instance, error)
	Resize func(context.Context, abi.ResizeRequest) (int, error)
	Delete func(context.Context, abi.InstanceRef) error
	// Restart makes the plugin forget what it has cached. It is nil for one that never remembers.
	Restart func(context.Context) error
	// ParallelChanges is the most changes that it takes side by side. Zero is no limit of its own.
	ParallelChanges int
}

// Rehearsal adds machines to a group, and removes them again.
type Rehearsal struct {
	Plugin Plugin
	// Group is the group's name in the listing. Name is that of the first machine, and the start of the others'.
	Group, Name string
	// Machines is how many to add at once. Zero is three in a group that grows by create, and one in a group that the cloud runs.
	Machines int
	// Sandboxed is set for a module. Under go test, calls take turns, since neither the plugin nor its cloud need be safe for concurrent use.
	// There a create of a single request gets one machine unless Machines is set, as nothing can come between its requests.
	Sandboxed bool
	// Hold, if set, is called while the first machine runs.
	Hold func(context.Context, abi.Instance) error
	// Pause waits between two looks at the cloud. Its error ends the wait.
	Pause func(context.Context) error
	// Passed hears of each step that went well, and Skipped of what could not be tried or confirmed.
	Passed, Skipped func(format string, args ...any)

	before abi.Group
	// older holds the ID of every machine that was listed at the start, in any group or none.
	older map[string]bool
	// resized is the size that was asked for, and zero once the group is back at its own.
	resized int
	orders  []*order
	// made holds every machine that is known to be the rehearsal's, and deleted those that it has seen go.
	made    []abi.Instance
	deleted map[string]bool
	// lost describes the machines that the plugin can no longer reach.
	lost []string
}

// Run returns the first breach of the contract. It removes what it made even then, and after ctx has ended.
// The error has a further line for each thing that may be left.
func (r *Rehearsal) Run(ctx context.Context) error {
	r.deleted = map[string]bool{}
	err := r.run(ctx)
	if len(r.orders) == 0 && r.resized == 0 {
		return err
	}
	left := r.cleanUp(context.WithoutCancel(ctx))
	switch {
	case left == nil:
		return err
	case err == nil:
		return fmt.Errorf("a machine may be left in group %s, and billed; remove it yourself: %w", r.Group, left)
	}
	return fmt.Errorf("%w.\nA machine may be left in group %s, and billed; remove it yourself: %w", err, r.Group, left)
}

func (r *Rehearsal) run(ctx context.Context) error {
	room, err := r.findRoom(ctx)
	if err != nil {
		return err
	}
	first, err := r.oneMachine(ctx)
	if err != nil {
		return err
	}
	err = r.harderCases(ctx, first, room)
	if errors.Is(err, errNoCapacity) {
		r.Skipped("the rest, as %v", err)
		return nil
	}
	return err
}

func (r *Rehearsal) findRoom(ctx context.Context) (room int, err error) {
	if r.Plugin.List == nil || r.Plugin.Delete == nil {
		return 0, errors.New("a plugin that scales needs groups (List) and delete")
	}
	if err := r.lookFirst(ctx); err != nil {
		return 0, err
	}
	size := len(r.before.Instances)
	switch why := cmp.Or(r.before.Frozen, r.before.CannotGrow); {
	case why != nil:
		return 0, fmt.Errorf("group %s cannot grow: %s", r.Group, why.Cause)
	case !r.cloudRuns() && r.Plugin.Create == nil:
		return 0, fmt.Errorf("group %s has no size, so it grows by create; implement that", r.Group)
	case r.cloudRuns() && r.Plugin.Resize == nil:
		return 0, fmt.Errorf("group %s has a size, so it grows by resize; implement that", r.Group)
	case r.cloudRuns() && *r.before.Size != size:
		// Only at rest is the next machine to appear the rehearsal's own.
		return 0, fmt.Errorf("group %s has %d machines and a size of %d; rehearse in one that is at rest", r.Group, size, *r.before.Size)
	case size >= r.before.MaxSize:
		return 0, fmt.Errorf("group %s is at its maxSize of %d; rehearse in one that has room", r.Group, r.before.MaxSize)
	}
	return r.before.MaxSize - size, nil
}

func (r *Rehearsal) cloudRuns() bool { return r.before.Size != nil }

// life is how the first machine came and went, undisturbed.
type life struct {
	machine abi.Instance
	// create is nil in a group that the cloud runs.
	create *call
	// deleteSteps are the writes that it took to delete.
	deleteSteps []write
}

func (r *Rehearsal) oneMachine(ctx context.Context) (first life, err error) {
	if r.cloudRuns() {
		var added []abi.Instance
		added, err = r.resize(ctx, 1)
		if err == nil {
			first.machine = added[0]
		}
	} else {
		first.machine, first.create, err = r.createTwice(ctx)
	}
	if err != nil {
		return first, err
	}
	if first.machine, err = r.awaitRunning(ctx, first.machine); err != nil {
		return first, err
	}
	r.Passed("%s is listed as running", first.machine.ID)
	if r.Plugin.Claim != nil {
		if err := CheckClaim(ctx, r.Plugin.Claim, first.machine); err != nil {
			return first, err
		}
		r.Passed("its Node would be claimed")
	}
	if r.Hold != nil {
		if err := r.Hold(ctx, first.machine); err != nil {
			return first, err
		}
	}
	watched := &call{}
	if err := r.remove(ctx, watched, first.machine); err != nil {
		return first, err
	}
	first.deleteSteps = distinct(watched.accepted())
	r.Passed("deleted %s twice, and no other machine went", first.machine.ID)
	return first, nil
}

// harderCases makes calls side by side, and cuts calls off. The first machine tells where.
func (r *Rehearsal) harderCases(ctx context.Context, first life, room int) error {
	thorough := r.Machines > 0 || (!r.cloudRuns() && (r.Sandboxed || first.create.requests > 1))
	switch n := min(cmp.Or(r.Machines, defaultMachines), MostMachines); {
	case !thorough || n == 1:
	case room == 1:
		r.Skipped("several machines at once, as group %s has room for only one", r.Group)
	default:
		if err := r.severalAtOnce(ctx, min(n, room)); err != nil {
			return err
		}
	}
	return r.interrupt(ctx, first, thorough)
}

// CheckClaim makes sure that a listed machine's Node would be tied to it.
func CheckClaim(ctx context.Context, claim func(context.Context, abi.Node) (abi.Claim, error), machine abi.Instance) error {
	node := abi.Node{ProviderID: cmp.Or(machine.ProviderID, machine.ID), Name: machine.Name}
	switch answer, err := claim(ctx, node); {
	case err != nil:
		return fmt.Errorf("claim fails on %q, which the plugin lists: %w", node.ProviderID, err)
	case !answer.Claimed:
		return fmt.Errorf("it lists %q but does not claim it, so that node would never be scaled down; make the prefixes and claim cover what is listed", node.ProviderID)
	case !slices.Contains([]string{machine.ID, machine.Alias}, cmp.Or(answer.Instance, node.ProviderID)):
		return fmt.Errorf("claim calls %q the instance %q, and the listing calls it %q; spell both alike", node.ProviderID, cmp.Or(answer.Instance, node.ProviderID), machine.ID)
	}
	return nil
}
