package main

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/sdk"
)

// failedLaunches returns the launches that failed since the last one that worked, newest first.
func failedLaunches(ctx context.Context, group string) (failed []*element, err error) {
	result, err := autoScaling.lookUp(ctx, "DescribeScalingActivities", url.Values{"AutoScalingGroupName": {group}, "MaxRecords": {"20"}})
	for _, activity := range result.list("Activities") {
		if !strings.HasPrefix(activity.text("Description"), "Launching") {
			continue
		}
		switch activity.text("StatusCode") {
		case "Successful":
			return failed, nil
		case "Failed", "Cancelled":
			failed = append(failed, activity)
		}
	}
	return failed, err
}

// dismissFailures keeps earlier failures from counting against the resize that follows.
// It goes by their IDs, so that AWS's clock need not agree with ours.
func dismissFailures(ctx context.Context, group string) {
	failed, err := failedLaunches(ctx, group)
	if err != nil {
		return // The listing reports it, and the resize does not depend on it.
	}
	var ids []string
	for _, activity := range failed {
		ids = append(ids, activity.text("ActivityId"))
	}
	sdk.Remember(ctx, "dismissed/"+group, ids, 24*time.Hour)
}

func addFailure(ctx context.Context, group *sdk.Group, from autoScalingGroup) {
	if from.filled() >= from.desired {
		return
	}
	failed, err := failedLaunches(ctx, from.name)
	if err != nil {
		group.Warnings = append(group.Warnings, problem("a failed launch shows only once Cluster Autoscaler gives up waiting", err))
	}
	var dismissed []string
	sdk.Recall(ctx, "dismissed/"+from.name, &dismissed)
	if len(failed) > 0 && !slices.Contains(dismissed, failed[0].text("ActivityId")) {
		group.Failure = launchError(cmp.Or(failed[0].text("StatusMessage"), failed[0].text("Description")))
	}
}

// launchError goes by the wording, as activities carry no error code.
func launchError(message string) *sdk.Error {
	mentions := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(message), word) })
	}
	switch {
	case mentions("quota", "vcpu limit", "limitexceeded", "count exceeded", "countexceeded"):
		return &sdk.Error{Kind: sdk.OverQuota, Message: message}
	case mentions("capacity"):
		return &sdk.Error{Kind: sdk.SoldOut, Message: message}
	}
	return &sdk.Error{Kind: sdk.Misconfigured, Message: message, Fix: "See the group's activity history, and check its launch template and subnets."}
}
