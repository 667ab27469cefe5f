package main

import (
	"context"
	"time"

	"github.com/motley/motley/sdk"
)

const operationKey = "operation/"

// followOperation notes where Azure reports on a raise that it has accepted.
func followOperation(ctx context.Context, set *scaleSet, accepted sdk.Response) {
	sdk.Remember(ctx, operationKey+set.Name, accepted.Header["azure-asyncoperation"], time.Hour)
}

// resizeFailure says why a scale set has unfilled capacity, or returns nil while Azure may still fill it.
// The last raise's operation knows best. After a restart the scale set's own status has to do, which each new operation resets.
func (p *plugin) resizeFailure(ctx context.Context, set *scaleSet) *sdk.Error {
	var link string
	if sdk.Recall(ctx, operationKey+set.Name, &link) && link != "" {
		var operation struct {
			Status string
			Error  cloudError
		}
		err := reads.JSON(ctx, "GET", linkPath(link), nil, &operation)
		switch cause := operation.Error.cause(); {
		case err != nil:
			sdk.Debugf(ctx, "the last operation on %s is unknown: %v", set.Name, err)
		case operation.Status == "InProgress":
			return nil
		// A later operation takes over the work of one that it preempts.
		case operation.Status == "Failed" && cause.Code != "OperationPreempted":
			return rules.Failure(cause.Code, cause.Message)
		}
	}
	if !set.is("Failed") {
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
