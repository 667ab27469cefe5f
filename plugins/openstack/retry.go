package main

import (
	"context"
	"time"

	"github.com/motley/motley/sdk"
)

// arrivalTime is how long an order whose outcome is unknown gets to show in Nova's list, before it is sent again.
const arrivalTime = 30 * time.Second

// earlierAttempt finds the server that a request without a reply may have made. Nova would make a second of the same name.
func (p *plugin) earlierAttempt(ctx context.Context, pool pool, name string) (_ sdk.Instance, found bool, _ error) {
	// Without a record, the last attempt got no clear answer, was ended midway, or was another process's.
	var allowedAt time.Time
	if !sdk.Recall(ctx, retryKey(name), &allowedAt) {
		allowedAt = time.Now().Add(arrivalTime)
		allowRetry(ctx, name, allowedAt)
	}
	// The time is read first, so that the list is one from after the wait.
	wait := time.Until(allowedAt)
	servers, err := p.servers(ctx, name)
	if err != nil {
		return sdk.Instance{}, false, err
	}
	for _, s := range servers {
		if s.pool() == pool.Name && !s.isGoing() {
			return s.instance(pool), true, nil
		}
	}
	if wait > 0 {
		return sdk.Instance{}, false, &sdk.Error{
			Kind: sdk.Transient, Message: "an earlier order may have reached Nova, which may still be working on it", RetryAfterSeconds: int(wait/time.Second) + 1,
		}
	}
	return sdk.Instance{}, false, nil
}

func allowRetry(ctx context.Context, name string, at time.Time) {
	sdk.Remember(ctx, retryKey(name), at, time.Hour)
}

// holdRetry makes the next attempt wait for arrivalTime.
func holdRetry(ctx context.Context, name string) { sdk.Remember(ctx, retryKey(name), nil, 0) }

func retryKey(name string) string { return "retry/" + name }
