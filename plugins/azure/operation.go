package main

import (
	"context"
	"time"

	"github.com/motley/motley/sdk"
)

const (
	operationKey = "operation/"
	// endedKey holds the link of an operation that explains nothing. It is apart, since a listing can overlap the next resize.
	endedKey = "ended/"
)

// lastResize is a capacity that Azure has accepted, and where it reports on that operation.
type lastResize struct {
	Link string
	To   int
}

func (r lastResize) remember(ctx context.Context, set *scaleSet) {
	sdk.Remember(ctx, operationKey+set.Name, r, time.Hour)
}

// resizeFailure says why a scale set lacks VMs, or returns nil if it lacks none or Azure may still add them.
// The last raise's operation knows best, also if Azure has taken the capacity back.
// After a restart the scale set's own status has to do, which each new operation resets.
func (p *plugin) resizeFailure(ctx context.Context, set *scaleSet, size, live int) *sdk.Error {
	var last lastResize
	var ended string
	sdk.Recall(ctx, operationKey+set.Name, &last)
	sdk.Recall(ctx, endedKey+set.Name, &ended)
	if last.Link != "" && last.Link != ended && live < max(size, last.To) {
		var operation struct {
			Status string
			Error  cloudError
		}
		err := reads.JSON(ctx, "GET", linkPath(last.Link), nil, &operation)
		switch cause := operation.Error.cause(); {
		case err != nil:
			sdk.Debugf(ctx, "the last operation on %s is unknown: %v", set.Name, err)
		case operation.Status == "InProgress":
			return nil
		// A later operation takes over the work of one that it preempts.
		case operation.Status == "Failed" && cause.Code != "OperationPreempted":
			return rules.Failure(cause.Code, cause.Message)
		default:
			sdk.Remember(ctx, endedKey+set.Name, last.Link, time.Hour)
		}
	}
	if size <= live || !set.is("Failed") {
		return nil
	}
	// A flexible set has no instance view.
	if !set.flexible() {
		view, err := p.readSetView(ctx, set)
		if err == nil {
			return failureIn(view.Statuses)
		}
		sdk.Debugf(ctx, "the status of %s is unknown: %v", set.Name, err)
	}
	return &sdk.Error{Kind: sdk.Failed, Message: "the scale set's last operation failed", Fix: "Look for the reason in the scale set's activity log."}
}
