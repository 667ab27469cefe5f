package main

import (
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"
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
	if weighted := groups[0].weighted(); weighted != nil {
		return autoScalingGroup{}, &sdk.Error{Kind: sdk.Misconfigured, Message: weighted.Cause, Fix: weighted.Fix}
	}
	return groups[0], nil
}

func (*plugin) Resize(ctx context.Context, req sdk.ResizeRequest) (int, error) {
	if req.To > req.From {
		dismissFailures(ctx, req.Group) // First, to keep the read and the write close together.
	}
	group, err := current(ctx, req.Group)
	if err != nil {
		return 0, err
	}
	if group.size() != req.From || req.To == req.From {
		return group.size(), nil
	}
	if req.To < req.From {
		if err := group.checkCancel(req.To); err != nil {
			return 0, err
		}
	}
	_, err = autoScaling.call(ctx, "SetDesiredCapacity", url.Values{
		"AutoScalingGroupName": {req.Group}, "DesiredCapacity": {strconv.Itoa(req.To)}, "HonorCooldown": {"false"},
	})
	return req.To, err
}

// checkCancel allows a lower capacity only where AWS cannot answer it by terminating a running instance.
// SetDesiredCapacity has no precondition, so a launch can always land between our read and our write,
// and the group then picks a victim among all that are not protected. Protection begins at InService.
func (g autoScalingGroup) checkCancel(size int) error {
	if size < g.filled() {
		return sdk.Errorf(sdk.Misconfigured, "%s has %d instances, so a capacity of %d would terminate one", g.name, g.filled(), size)
	}
	exposed := slices.ContainsFunc(g.members, func(m member) bool { return m.counts() && !m.protected })
	if exposed || g.text("NewInstancesProtectedFromScaleIn") != "true" {
		return &sdk.Error{
			Kind:    sdk.Misconfigured,
			Message: "the unfilled capacity of " + g.name + " stays, because lowering it during a launch would terminate a running instance",
			Fix:     "Turn on scale-in protection for the group and for each of its instances.",
		}
	}
	if slices.ContainsFunc(g.members, func(m member) bool { return m.state() == sdk.Creating }) {
		return sdk.Errorf(sdk.Transient, "%s has a pending instance, which scale-in protection does not cover yet", g.name)
	}
	return nil
}

func (*plugin) Delete(ctx context.Context, ref sdk.InstanceRef) error {
	// AWS's reads can lag its writes, and terminating twice may decrement twice.
	const readLag = 10 * time.Second
	key := "terminated/" + ref.Group
	var terminated []string
	if sdk.Recall(ctx, key, &terminated) && slices.Contains(terminated, ref.ID) {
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
	_, err = autoScaling.call(ctx, "TerminateInstanceInAutoScalingGroup", url.Values{
		"InstanceId": {ref.ID},
		// With a surplus, a decrement would leave the group still looking for a victim.
		"ShouldDecrementDesiredCapacity": {strconv.FormatBool(group.filled() <= group.desired)},
	})
	if err != nil {
		failure := abi.ErrorFrom(err)
		if strings.Contains(failure.Message, "No managed instance found") {
			failure.Kind = sdk.NotFound // It went after our read. AWS has no code for that.
		}
		failure.RetryAfterSeconds = max(failure.RetryAfterSeconds, int(readLag.Seconds()))
		return failure
	}
	sdk.Remember(ctx, key, append(terminated[max(0, len(terminated)-100):], ref.ID), 10*time.Minute)
	return nil
}
