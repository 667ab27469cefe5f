package module

import (
	"context"
	"sync/atomic"

	"github.com/motley/motley/sdk/abi"
)

type counterKey struct{}

type sender = func(context.Context, abi.HTTPRequest, []byte) (abi.HTTPResponse, error)

// countRequests returns a context for a call, and the number of HTTP requests that the call has had answered.
func countRequests(ctx context.Context) (context.Context, *atomic.Int64) {
	counter := new(atomic.Int64)
	return context.WithValue(ctx, counterKey{}, counter), counter
}

// counted leaves out the requests without a reply, since those that a grant holds back cost the cloud nothing.
func counted(send sender) sender {
	return func(ctx context.Context, req abi.HTTPRequest, body []byte) (abi.HTTPResponse, error) {
		res, err := send(ctx, req, body)
		if counter, ok := ctx.Value(counterKey{}).(*atomic.Int64); ok && err == nil {
			counter.Add(1)
		}
		return res, err
	}
}
