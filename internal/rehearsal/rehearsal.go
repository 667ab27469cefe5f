// Package rehearsal takes one machine through its whole life, and repeats each call that the host may repeat.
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

// Plugin holds a plugin's exports. Those that it lacks are nil.
// So is Claim for a plugin without prefixes, which may go by labels that only a real Node has.
type Plugin struct {
	Claim  func(context.Context, abi.Node) (abi.Claim, error)
	List   func(context.Context) (abi.Listing, error)
	Create func(context.Context, abi.CreateRequest) (abi.Instance, error)
	Finish func(context.Context, abi.InstanceRef) (abi.Instance, error)
	Resize func(context.Context, abi.ResizeRequest) (int, error)
	Delete func(context.Context, abi.InstanceRef) error
}

// Rehearsal adds a machine to a group, and removes it again.
type Rehearsal struct {
	Plugin Plugin
	// Group is the group's name in the listing, and Name that of the machine to create.
	Group, Name string
	// Pause waits between two looks at the cloud. Its error ends the wait.
	Pause func(context.Context) error
	// Passed hears of each step that went well.
	Passed func(format string, args ...any)

	before abi.Group
	// ordered is set while the cloud may hold something of the rehearsal's.
	ordered bool
	made    []abi.Instance
}

// Run returns the first breach of the contract. It removes what it made even then, and after ctx has ended.
func (r *Rehearsal) Run(ctx context.Context) error {
	err := r.run(ctx)
	if err == nil || !r.ordered {
		return err
	}
	if left := r.cleanUp(context.WithoutCancel(ctx)); left != nil {
		return fmt.Errorf("%w. A machine may be left in group %s, and billed; remove it yourself: %w", err, r.Group, left)
	}
	return err
}

func (r *Rehearsal) run(ctx context.Context) (err error) {
	if r.Plugin.List == nil || r.Plugin.Delete == nil {
		return errors.New("a plugin that scales needs groups (List) and delete")
	}
	if r.before, err = r.look(ctx); err != nil {
		return err
	}
	grow, size := r.create, len(r.before.Instances)
	if r.before.Size != nil {
		grow, size = r.resize, *r.before.Size
	}
	if why := cmp.Or(r.before.Frozen, r.before.CannotGrow); why != nil {
		return fmt.Errorf("group %s cannot grow: %s", r.Group, why.Cause)
	}
	if size >= r.before.MaxSize {
		return fmt.Errorf("group %s is at its maxSize of %d; rehearse in one that has room", r.Group, r.before.MaxSize)
	}
	if err := grow(ctx); err != nil {
		return err
	}
	machine, err := r.awaitRunning(ctx, r.made[0])
	if err != nil {
		return err
	}
	r.Passed("%s is listed as running", machine.ID)
	if r.Plugin.Claim != nil {
		if err := CheckClaim(ctx, r.Plugin.Claim, machine); err != nil {
			return err
		}
		r.Passed("its Node would be claimed")
	}
	return r.remove(ctx, machine)
}

// CheckClaim makes sure that a listed machine's Node would be tied to it.
func CheckClaim(ctx context.Context, claim func(context.Context, abi.Node) (abi.Claim, error), machine abi.Instance) error {
	node := abi.Node{ProviderID: cmp.Or(machine.ProviderID, machine.ID), Name: machine.Name}
	switch answer, err := claim(ctx, node); {
	case err != nil:
		return fmt.Errorf("claim fails on %q, which the plugin lists: %w", node.ProviderID, err)
	case !answer.Claimed:
		return fmt.Errorf("it lists %q but does not claim it, so that node would never be scaled down; make the prefixes and claim cover what is listed", node.ProviderID)
	case cmp.Or(answer.Instance, node.ProviderID) != machine.ID:
		return fmt.Errorf("claim calls %q the instance %q, and the listing calls it %q; spell both alike", node.ProviderID, cmp.Or(answer.Instance, node.ProviderID), machine.ID)
	}
	return nil
}

func (r *Rehearsal) look(ctx context.Context) (abi.Group, error) {
	listing, err := r.Plugin.List(ctx)
	if err != nil {
		return abi.Group{}, fmt.Errorf("listing: %w", err)
	}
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
	id := machine.ID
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
	if err == nil && r.before.Size == nil && machine.Name != r.Name {
		err = fmt.Errorf("%s is listed with the name %q, not %q; by that name the host finds a machine whose reply was lost", id, machine.Name, r.Name)
	}
	return machine, err
}

func (r *Rehearsal) delete(ctx context.Context, machine abi.Instance) error {
	for {
		err := r.Plugin.Delete(ctx, r.ref(machine))
		if err == nil {
			return nil
		}
		switch abi.ErrorFrom(err).Kind {
		case abi.NotFound:
			return nil
		case abi.Transient, abi.InProgress:
			ended := r.Pause(ctx)
			if ended != nil {
				return fmt.Errorf("deleting %s: %w (%w)", machine.ID, err, ended)
			}
		default:
			return fmt.Errorf("deleting %s: %w", machine.ID, err)
		}
	}
}

func (r *Rehearsal) remove(ctx context.Context, machine abi.Instance) error {
	if err := r.delete(ctx, machine); err != nil {
		return err
	}
	if err := r.delete(ctx, machine); err != nil {
		return fmt.Errorf("%w; for a machine that is gone or going, return nil or a not-found error", err)
	}
	var after abi.Group
	if err := r.await(ctx, machine.ID+" is still listed, and not as deleting, though delete succeeded", func(group abi.Group) (bool, error) {
		after = group
		listed, ok := find(group, machine.ID)
		return !ok || listed.State == abi.Deleting, nil
	}); err != nil {
		return err
	}
	if r.before.Size != nil && after.Size != nil && *after.Size != *r.before.Size {
		return fmt.Errorf("the size is %d after the delete, not %d; deleting a machine, however often, must lower it by one", *after.Size, *r.before.Size)
	}
	r.ordered = false
	for _, other := range r.before.Instances {
		if listed, ok := find(after, other.ID); other.State != abi.Deleting && (!ok || listed.State == abi.Deleting) {
			return fmt.Errorf("%s went too; delete must remove exactly the machine that it is given", other.ID)
		}
	}
	r.Passed("deleted %s twice, and no other machine went", machine.ID)
	return nil
}

func (r *Rehearsal) cleanUp(ctx context.Context) error {
	// A create that failed may have made a machine all the same.
	group, lookErr := r.look(ctx)
	for _, machine := range r.newcomers(group) {
		if machine.Name == r.Name && !slices.ContainsFunc(r.made, func(in abi.Instance) bool { return in.ID == machine.ID }) {
			r.made = append(r.made, machine)
		}
	}
	for _, machine := range r.made {
		if err := r.delete(ctx, machine); err != nil {
			return err
		}
	}
	if r.before.Size == nil {
		return lookErr
	}
	want := *r.before.Size
	size, err := r.Plugin.Resize(ctx, abi.ResizeRequest{Group: r.Group, From: want + 1, To: want})
	if err == nil && size != want {
		err = fmt.Errorf("its size is %d, and was %d", size, want)
	}
	return err
}

func (r *Rehearsal) newcomers(group abi.Group) []abi.Instance {
	return slices.DeleteFunc(slices.Clone(group.Instances), func(in abi.Instance) bool {
		_, old := find(r.before, in.ID)
		return old
	})
}
