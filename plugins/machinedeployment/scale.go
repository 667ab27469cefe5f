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
	Message: "the controllers have not caught up with the group's replicas",
	Fix:     "If this lasts, see the Events of its MachineSet or MachinePool.",
}

// change runs step on fresh reads until it is through. All progress is in the cluster, so it can stop anywhere.
func (p *plugin) change(ctx context.Context, group string, step func(*scalable) error) error {
	pauses := p.pauses
	for range 8 + len(pauses) {
		s, err := p.find(ctx, group)
		if err != nil {
			return err
		}
		if frozen := s.frozen(); frozen != nil {
			return refusal(frozen)
		}
		switch err := step(s); {
		case errors.Is(err, errUnsettled) && len(pauses) > 0:
			time.Sleep(pauses[0])
			pauses = pauses[1:]
		case !errors.Is(err, errAgain) && !errors.Is(err, errConflict):
			return err
		}
	}
	return errConflict
}

func (p *plugin) find(ctx context.Context, group string) (*scalable, error) {
	apis, err := p.apis(ctx)
	if err != nil {
		return nil, err
	}
	kind, qualifiedName, _ := strings.Cut(group, "/")
	namespace, _, _ := strings.Cut(qualifiedName, "/")
	for _, api := range apis {
		found, err := api.read(ctx, namespace)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(found.scalables, func(s *scalable) bool { return s.groupName() == group }); i >= 0 {
			return found.scalables[i], nil
		}
		if kind == poolKind && found.poolsErr != nil {
			return nil, refusal(new(sdk.ProblemOf("it cannot be read", found.poolsErr)))
		}
	}
	return nil, sdk.Errorf(sdk.NotFound, "there is no %s", group)
}

func refusal(problem *sdk.Problem) error {
	return &sdk.Error{Kind: sdk.Misconfigured, Message: problem.Cause, Fix: problem.Fix}
}

func (p *plugin) Resize(ctx context.Context, req sdk.ResizeRequest) (size int, err error) {
	err = p.change(ctx, req.Group, func(s *scalable) error {
		size = s.size()
		switch {
		case size != req.From || size == req.To:
			return nil
		case req.To < size:
			return &sdk.Error{
				Kind:    sdk.Misconfigured,
				Message: "replicas without a Machine stay, because one created meanwhile would make the controller choose a Machine to delete",
				Fix:     "See in the Events of the MachineSet or MachinePool why it creates no Machine.",
			}
		case slices.ContainsFunc(s.live(), s.paidFor):
			return errUnsettled // A raise now would call off that deletion.
		}
		size = req.To
		return s.scale(ctx, req.To+len(s.stuck()))
	})
	return size, err
}

func (p *plugin) Delete(ctx context.Context, ref sdk.InstanceRef) error {
	return p.change(ctx, ref.Group, func(s *scalable) error {
		if slices.Contains(s.withoutMachine(), ref.ID) && s.poolObstacle() != nil {
			return refusal(s.poolObstacle())
		}
		live := s.live()
		i := slices.IndexFunc(live, func(m machine) bool { return m.id() == ref.ID })
		if i < 0 || s.paidFor(live[i]) {
			return nil
		}
		return s.remove(ctx, live[i], slices.Delete(slices.Clone(live), i, i+1))
	})
}

// remove takes the next step: mark the Machine, clear its way, and set the replicas to the number that stay.
// That number is counted, not subtracted, so a repeat cannot lower it again. It leaves out the Machines that
// are being deleted, since a MachineSet that counts them would otherwise take one of those in place of this one.
func (s *scalable) remove(ctx context.Context, doomed machine, others []machine) error {
	if obstacle := firstAgainst(s.obstacles(), doomed.name); obstacle != nil {
		return s.giveUp(ctx, doomed, refusal(obstacle))
	}
	if !s.settled() {
		return errUnsettled
	}
	if !doomed.markedByUs {
		return thenAgain(s.setMark(ctx, doomed, new(ourMark)))
	}
	staying, rivals := 0, s.rivals()
	for _, m := range others {
		switch troubled, marked := slices.Contains(rivals, m), m.markedByUs; {
		case troubled && marked:
			// It never joined, and its own deletion is waiting for this one. They go together.
		case troubled:
			return sdk.Errorf(sdk.Transient, "Machine %s could go instead, until it joins or is to be deleted too", m.name)
		case marked:
			// Left by a deletion that was cut short. Its node may be busy again.
			return thenAgain(s.setMark(ctx, m, nil))
		default:
			staying++
		}
	}
	err := s.scale(ctx, staying)
	if kind := sdk.KindOf(err); kind == sdk.Unauthorized || kind == sdk.Misconfigured {
		return s.giveUp(ctx, doomed, err)
	}
	return err
}

// giveUp takes our mark off a Machine that stays, unless the controller is about to act on marks.
func (s *scalable) giveUp(ctx context.Context, m machine, why error) error {
	if !m.markedByUs || s.surplus() > 0 {
		return why
	}
	if err := s.setMark(ctx, m, nil); err != nil {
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
