package main

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/abi"
)

// current reads a group afresh: a change made from an older reading could remove instances.
func current(ctx context.Context, name string) (autoScalingGroup, error) {
	groups, err := describeNamed(ctx, name)
	if err != nil {
		return autoScalingGroup{}, err
	}
	if len(groups) != 1 || groups[0].name != name {
		return autoScalingGroup{}, sdk.Errorf(sdk.NotFound, "there is no Auto Scaling group named %s", name)
	}
	if why := groups[0].unscalable(); why != nil {
		return autoScalingGroup{}, &sdk.Error{Kind: sdk.Misconfigured, Message: why.Cause, Fix: why.Fix}
	}
	return groups[0], nil
}

// size is the number of instances that the group comes to rest at. That is its desired capacity, also while a surge runs
// instances beside their successors, unless it has a surplus that AWS may not take back.
func (g autoScalingGroup) size(ctx context.Context) int {
	switch {
	case g.filled() <= g.desired:
		return g.desired
	case g.suspended("Terminate"):
		return g.filled()
	case g.exposed():
		return g.desired
	}
	// Without the activities, a surplus is likelier: an instance refresh waits for protected instances.
	if h, err := readHistory(ctx, g.name); h.scaleInRefused || sdk.KindOf(err) == sdk.Unauthorized {
		return g.filled()
	}
	return g.desired
}

func (*plugin) Resize(ctx context.Context, req sdk.ResizeRequest) (int, error) {
	var before baseline
	if req.To > req.From {
		before = readBaseline(ctx, req.Group) // First, to keep the read and the write close together.
	}
	group, err := current(ctx, req.Group)
	if err != nil {
		return 0, err
	}
	switch size := group.size(ctx); {
	case size == req.To && size != req.From && group.lagsBehind(terminatedIn(ctx, req.Group)):
		// The size from before a termination would pass for the new one.
		return 0, sdk.Errorf(sdk.Transient, "AWS does not show the last termination in %s yet", req.Group)
	case size != req.From || req.To == req.From:
		return size, nil
	}
	if req.To > req.From {
		before.keep(ctx, req.Group)
	} else if err := group.checkCancel(ctx, req.To); err != nil {
		return 0, err
	}
	_, err = autoScaling.call(ctx, "SetDesiredCapacity", sdk.Form{
		"AutoScalingGroupName": req.Group, "DesiredCapacity": strconv.Itoa(req.To), "HonorCooldown": "false",
	})
	return req.To, err
}

// checkCancel allows a lower capacity only where AWS cannot answer it by terminating an instance that the group has.
// SetDesiredCapacity has no precondition, so a launch can always land between our read and our write,
// and the group then picks a victim among all that are not protected. Protection begins at InService.
func (g autoScalingGroup) checkCancel(ctx context.Context, size int) error {
	switch {
	case size < g.filled():
		return sdk.Errorf(sdk.Misconfigured, "%s has %d instances, so a capacity of %d would terminate one", g.name, g.filled(), size)
	case g.suspended("Terminate") || g.cannotLaunch(ctx):
		return nil
	case g.exposed():
		return &sdk.Error{
			Kind:    sdk.Misconfigured,
			Message: "the unfilled capacity of " + g.name + " stays, because lowering it during a launch would terminate a running instance",
			Fix:     "Turn on scale-in protection for the group and for each of its instances.",
		}
	case slices.ContainsFunc(g.members, func(m member) bool { return m.state() == sdk.Creating }):
		return sdk.Errorf(sdk.Transient, "%s has a pending instance, which scale-in protection does not cover yet", g.name)
	}
	return nil
}

// cannotLaunch holds, for one, once AWS has given up on a group whose launches keep failing.
func (g autoScalingGroup) cannotLaunch(ctx context.Context) bool {
	if !g.suspended("Launch") {
		return false
	}
	h, err := readHistory(ctx, g.name)
	return err == nil && !h.launching
}

const terminatedKey = "terminated/"

// terminatedIn returns the instances that Delete has terminated not long ago.
func terminatedIn(ctx context.Context, group string) (ids []string) {
	sdk.Recall(ctx, terminatedKey+group, &ids)
	return ids
}

func (g autoScalingGroup) lagsBehind(terminated []string) bool {
	return slices.ContainsFunc(g.members, func(m member) bool { return m.counts() && slices.Contains(terminated, m.id) })
}

func (*plugin) Delete(ctx context.Context, ref sdk.InstanceRef) error {
	// AWS's reads can lag its writes, and terminating twice may decrement twice.
	const readLag = 10 * time.Second
	terminated := terminatedIn(ctx, ref.Group)
	if slices.Contains(terminated, ref.ID) {
		return nil
	}
	group, err := current(ctx, ref.Group)
	if err != nil {
		return err
	}
	// The call names no group, so membership is ours to check.
	i := slices.IndexFunc(group.members, func(m member) bool { return m.id == ref.ID })
	switch {
	case i < 0:
		return sdk.Errorf(sdk.NotFound, "%s is not in the Auto Scaling group %s", ref.ID, ref.Group)
	case group.members[i].state() == sdk.Deleting:
		return nil
	case !group.members[i].counts():
		return sdk.Errorf(sdk.Misconfigured, "%s is %s, and is left alone", ref.ID, group.members[i].lifecycle)
	}
	group.members = slices.DeleteFunc(group.members, func(m member) bool { return slices.Contains(terminated, m.id) })
	_, err = autoScaling.call(ctx, "TerminateInstanceInAutoScalingGroup", sdk.Form{
		"InstanceId": ref.ID, "ShouldDecrementDesiredCapacity": strconv.FormatBool(group.decrements(ctx)),
	})
	if err != nil {
		failure := abi.ErrorFrom(err)
		failure.RetryAfterSeconds = max(failure.RetryAfterSeconds, int(readLag.Seconds()))
		return failure
	}
	sdk.Remember(ctx, terminatedKey+ref.Group, append(terminated[max(0, len(terminated)-100):], ref.ID), 10*time.Minute)
	return nil
}

// decrements reports whether the desired capacity goes down with an instance. It does not with one of a lasting
// surplus, which would leave the group still looking for a victim, and it cannot go below the minimum in a surge.
func (g autoScalingGroup) decrements(ctx context.Context) bool {
	return g.filled() <= g.desired || (g.desired > g.number("MinSize") && g.size(ctx) == g.desired)
}
