package main

import (
	"context"
	"sync"
	"time"

	"github.com/motley/motley/sdk"
)

// How long looked-up facts serve. With them an idle hour costs little more than its listings.
const (
	catalogueLife = 20 * time.Minute
	resourceLife  = 2 * time.Hour
	selectorLife  = 30 * time.Minute
	// missingLife is the wait before looking again for something that did not exist.
	missingLife = 2 * time.Minute
	// failureLife is the wait before a listing repeats a lookup that failed.
	failureLife = 30 * time.Second
	// memoryLife is how long a fact may stand in for one that cannot be looked up again.
	memoryLife = 7 * 24 * time.Hour

	// requestTime is what a request that hangs takes from a call, under the default limits.
	requestTime = 21 * time.Second
)

var errNoTime = sdk.Errorf(sdk.Transient, "the API is too slow to look everything up at once")

// lookups serves one call with what changes rarely. Listings keep it fresh, so that creates need no request for it.
type lookups struct {
	ctx     context.Context // It lives no longer than the call.
	listing bool
	epoch   int
	// reserve is the end of the call's time, in which a listing starts no request that it can do without.
	reserve time.Duration
	// catalogue is decoded once for all pools.
	catalogue func() ([]serverType, error)
	// members holds the pools' servers during a listing.
	members map[int64]bool
}

func newLookups(ctx context.Context) *lookups {
	l := &lookups{ctx: ctx}
	l.catalogue = sync.OnceValues(l.lookUpCatalogue)
	sdk.Recall(ctx, "epoch", &l.epoch)
	if deadline, limited := ctx.Deadline(); limited {
		l.reserve = min(requestTime, time.Until(deadline)/2) // A short callTimeout must leave room for lookups too.
	}
	return l
}

// doubt makes the next listing look everything up again.
func (l *lookups) doubt() { sdk.Remember(l.ctx, "epoch", l.epoch+1, memoryLife) }

func (l *lookups) hasTime() bool {
	deadline, limited := l.ctx.Deadline()
	return !limited || time.Until(deadline) > l.reserve
}

// fact is a looked-up value, with the epoch in which a listing read it.
type fact[T any] struct {
	Value T
	Epoch int
}

func age(unix int64) time.Duration { return time.Since(time.Unix(unix, 0)) }

// lookUp returns the fact under key, reading it if it is older than life allows. Through an outage the old value serves.
func lookUp[T any](l *lookups, key string, life func(T) time.Duration, read func() (T, error)) (T, error) {
	known := false
	cache := sdk.Cache[fact[T]]{KeepFor: memoryLife, AnyError: true, Fresh: func(f fact[T], age time.Duration) bool {
		known = true
		return age < life(f.Value) && (f.Epoch == l.epoch || !l.listing)
	}}
	if l.listing {
		cache.RetryAfter = failureLife
	}
	f, err := cache.Get(l.ctx, key, func() (fact[T], error) {
		if !l.listing {
			value, err := read()
			return fact[T]{value, -1}, err // A listing knows more, such as whose a placement group's servers are.
		}
		if !l.hasTime() {
			return fact[T]{}, errNoTime
		}
		value, err := read()
		// With nothing to stand in, one passing fault would keep a pool from growing until the next listing.
		if !known && sdk.KindOf(err) == sdk.Transient && l.hasTime() {
			value, err = read()
		}
		return fact[T]{value, l.epoch}, err
	})
	return f.Value, err
}

// life is for facts that only a listing renews.
func (l *lookups) life(found bool, whenFound time.Duration) time.Duration {
	switch {
	case !found:
		return missingLife
	case l.listing:
		return whenFound
	}
	return memoryLife
}
