package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/sdk"
)

// errAgain asks for another step, from a fresh read.
var errAgain = errors.New("read again")

var errUnsettled = &sdk.Error{
	Kind:    sdk.Transient,
	Message: "the controllers have not caught up with the MachineDeployment's replicas",
	Fix:     "If this lasts, see the Events of its MachineSet.",
}

// change runs step on fresh reads until it is through. All progress is in the cluster, so it can stop anywhere.
func (p *plugin) change(ctx context.Context, group string, step func(*deployment) error) error {
	pauses := p.pauses
	for range 8 + len(pauses) {
		d, err := p.find(ctx, group)
		if err != nil {
			return err
		}
		if frozen := d.frozen(); frozen != nil {
			return refusal(frozen)
		}
		switch err := step(d); {
		case errors.Is(err, errUnsettled) && len(pauses) > 0:
			time.Sleep(pauses[0])
			pauses = pauses[1:]
		case !errors.Is(err, errAgain) && !errors.Is(err, errConflict):
			return err
		}
	}
	return errConflict
}

func (p *plugin) find(ctx context.Context, group string) (*deployment, error) {
	apis, err := p.apis(ctx)
	if err != nil {
		return nil, err
	}
	namespace, _, _ := strings.Cut(strings.TrimPrefix(group, "MachineDeployment/"), "/")
	for _, api := range apis {
		deployments, err := api.read(ctx, namespace)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(deployments, func(d *deployment) bool { return d.groupName() == group }); i >= 0 {
			return deployments[i], nil
		}
	}
	return nil, sdk.Errorf(sdk.NotFound, "there is no %s", group)
}

func refusal(problem *sdk.Problem) error {
	return &sdk.Error{Kind: sdk.Misconfigured, Message: problem.Cause, Fix: problem.Fix}
}

func (d *deployment) scale(ctx context.Context, replicas int) error {
	return patch(ctx, d.api.path(d.namespace, "machinedeployments", d.name, "scale"), d.resourceVersion, mergePatch{Spec: &scaleSpec{replicas}})
}

// setMark removes the mark for nil.
func (d *deployment) setMark(ctx context.Context, m machine, value *string) error {
	var marking mergePatch
	marking.Metadata.Annotations = map[string]*string{d.api.markKey(): value}
	return patch(ctx, d.api.path(m.namespace, "machines", m.name), m.resourceVersion, marking)
}

func (p *plugin) Resize(ctx context.Context, req sdk.ResizeRequest) (size int, err error) {
	err = p.change(ctx, req.Group, func(d *deployment) error {
		size = d.replicas()
		switch {
		case size != req.From || size == req.To:
			return nil
		case req.To < size:
			return &sdk.Error{
				Kind:    sdk.Misconfigured,
				Message: "replicas without a Machine stay, because one created meanwhile would make the controller choose a Machine to delete",
				Fix:     "See in the Events of the MachineSet why it creates no Machine.",
			}
		case slices.ContainsFunc(d.live(), d.paidFor):
			return errUnsettled // A raise now would call off that deletion.
		}
		size = req.To
		return d.scale(ctx, req.To)
	})
	return size, err
}

func (p *plugin) Delete(ctx context.Context, ref sdk.InstanceRef) error {
	return p.change(ctx, ref.Group, func(d *deployment) error {
		live := d.live()
		i := slices.IndexFunc(live, func(m machine) bool { return m.id() == ref.ID })
		if i < 0 || d.paidFor(live[i]) {
			return nil
		}
		return d.remove(ctx, live[i], slices.Delete(slices.Clone(live), i, i+1))
	})
}

// remove takes the next step: mark the Machine, clear its way, and set the replicas to the number that stay.
// That number is counted, not subtracted, so a repeat cannot lower it again.
func (d *deployment) remove(ctx context.Context, doomed machine, others []machine) error {
	if obstacle := d.obstacle(doomed.name); obstacle != nil {
		return d.giveUp(ctx, doomed, refusal(obstacle))
	}
	if !d.settled() {
		return errUnsettled
	}
	if !doomed.markedByUs {
		return thenAgain(d.setMark(ctx, doomed, new(ourMark)))
	}
	staying := 0
	for _, m := range others {
		switch troubled, marked := d.troubled(m), m.markedByUs; {
		case troubled && marked:
			// It never joined, and its own deletion is waiting for this one. They go together.
		case troubled:
			return sdk.Errorf(sdk.Transient, "Machine %s could go instead, until it joins or is to be deleted too", m.name)
		case marked:
			// Left by a deletion that was cut short. Its node may be busy again.
			return thenAgain(d.setMark(ctx, m, nil))
		default:
			staying++
		}
	}
	err := d.scale(ctx, staying)
	if kind := sdk.KindOf(err); kind == sdk.Unauthorized || kind == sdk.Misconfigured {
		return d.giveUp(ctx, doomed, err)
	}
	return err
}

// giveUp takes our mark off a Machine that stays, unless the controller is about to act on marks.
func (d *deployment) giveUp(ctx context.Context, m machine, why error) error {
	if !m.markedByUs || d.surplus() > 0 {
		return why
	}
	if err := d.setMark(ctx, m, nil); err != nil {
		return err
	}
	return why
}

func thenAgain(err error) error {
	if err == nil {
		return errAgain
	}
	return err
}
