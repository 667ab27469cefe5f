package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/motley/motley/sdk"
)

// history is what a group's newest activities say.
type history struct {
	// lastLaunch is the newest launch that has ended, or nil.
	lastLaunch *element
	// launching is set while a launch is in progress.
	launching bool
	// scaleInRefused is set if protection has kept AWS from scaling in, and nothing was launched since.
	scaleInRefused bool
}

func readHistory(ctx context.Context, group string) (h history, err error) {
	// Those in progress come first, so a large scale-up fills whole pages.
	const mostActivities = 1000
	var seen int
	var newestLaunch string
	params := sdk.Form{"AutoScalingGroupName": group, "MaxRecords": "100"}
	err = eachPage(ctx, autoScaling.lookUp, "DescribeScalingActivities", params, "Activities", func(page []*element) bool {
		for _, activity := range page {
			description, status := activity.text("Description"), activity.text("StatusCode")
			// To the second, such times compare as text.
			started, _, _ := strings.Cut(strings.TrimSuffix(activity.text("StartTime"), "Z"), ".")
			switch {
			case strings.Contains(description+activity.text("StatusMessage"), "protected from scale-in"):
				h.scaleInRefused = h.scaleInRefused || started >= newestLaunch
			case !strings.HasPrefix(description, "Launching") || strings.Contains(description, "into warm pool"):
			case status == "Successful" || status == "Failed" || status == "Cancelled":
				h.lastLaunch = activity
				return true
			default:
				h.launching, newestLaunch = true, max(newestLaunch, started)
			}
		}
		seen += len(page)
		return seen >= mostActivities
	})
	return h, err
}

// baseline keeps an earlier failure from counting against a resize. It goes by an ID, so that AWS's clock need not agree with ours.
type baseline struct {
	// LastLaunch is the one from before the resize.
	LastLaunch string
	// Unread leaves it to the next listing that can read the activities. AWS repeats a launch that fails, so that one still shows.
	Unread bool
}

func readBaseline(ctx context.Context, group string) baseline {
	h, err := readHistory(ctx, group)
	if throttled(err) {
		h, err = readHistory(ctx, group)
	}
	// The listing reports an error, and the resize does not depend on it.
	return baseline{LastLaunch: h.lastLaunch.text("ActivityId"), Unread: err != nil}
}

func (b baseline) keep(ctx context.Context, group string) {
	sdk.Remember(ctx, "baseline/"+group, b, 24*time.Hour)
}

var launchRules = sdk.ErrorRules{
	{Mentions: []string{"quota", "vCPU limit", "LimitExceeded", "count exceeded", "CountExceeded"}, Kind: sdk.OverQuota},
	{Mentions: []string{"capacity"}, Kind: sdk.SoldOut},
	{Kind: sdk.Misconfigured, Fix: "See the group's activity history, and check its launch template and subnets."},
}

func addFailure(ctx context.Context, group *sdk.Group, from autoScalingGroup) {
	if from.filled() >= from.desired {
		return
	}
	h, err := readHistory(ctx, from.name)
	if err != nil {
		group.Warnings = append(group.Warnings, sdk.ProblemOf("a failed launch shows only once Cluster Autoscaler gives up waiting", err))
		return
	}
	var before baseline
	sdk.Recall(ctx, "baseline/"+from.name, &before)
	switch id := h.lastLaunch.text("ActivityId"); {
	case before.Unread:
		baseline{LastLaunch: id}.keep(ctx, from.name)
	case h.lastLaunch != nil && id != before.LastLaunch && h.lastLaunch.text("StatusCode") != "Successful":
		// Activities carry no error code.
		group.Failure = launchRules.Failure("", cmp.Or(h.lastLaunch.text("StatusMessage"), h.lastLaunch.text("Description")))
	}
}
