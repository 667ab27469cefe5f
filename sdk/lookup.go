package sdk

import (
	"cmp"
	"context"
	"time"

	"github.com/motley/motley/sdk/abi"
)

// Cache keeps what changes rarely, such as a catalogue of machine types, and rides out an outage on the last answer.
// It holds only the rules: the values go through [Remember], as JSON.
type Cache[T any] struct {
	// MaxAge is how long a value serves without a request.
	MaxAge time.Duration
	// Fresh, if set, decides that instead, for example to look again sooner for something that was missing.
	Fresh func(value T, age time.Duration) bool
	// KeepFor is the age up to which a value stands in when fetch fails. The default is a day.
	KeepFor time.Duration
	// AnyError lets it stand in after an error of any kind, and not only after a Transient or Failed one.
	AnyError bool
	// RetryAfter is how long fetch is left alone after it has failed, so that each group of a listing does not wait for the same outage.
	RetryAfter time.Duration
}

// cacheEntry has its times in Unix milliseconds.
type cacheEntry[T any] struct {
	Value     T
	Known     bool
	FetchedAt int64
	Failure   *Error
	FailedAt  int64
}

// Get returns the value under key, and calls fetch if there is no fresh one.
func (c Cache[T]) Get(ctx context.Context, key string, fetch func() (T, error)) (T, error) {
	var entry cacheEntry[T]
	if !Recall(ctx, key, &entry) {
		entry = cacheEntry[T]{}
	}
	age, keepFor := time.Since(time.UnixMilli(entry.FetchedAt)), max(cmp.Or(c.KeepFor, 24*time.Hour), c.MaxAge)
	if entry.Known && c.isFresh(entry.Value, age) {
		return entry.Value, nil
	}
	var err error = entry.Failure
	if entry.Failure == nil || time.Since(time.UnixMilli(entry.FailedAt)) >= c.RetryAfter {
		var value T
		value, err = fetch()
		if err == nil {
			Remember(ctx, key, cacheEntry[T]{Value: value, Known: true, FetchedAt: time.Now().UnixMilli()}, keepFor)
			return value, nil
		}
		entry.Failure, entry.FailedAt = abi.ErrorFrom(err), time.Now().UnixMilli()
		// What the cloud has said is gone must not come back with the next outage.
		entry.Known = entry.Known && age < keepFor && (c.AnyError || entry.Failure.Kind != NotFound)
		Remember(ctx, key, entry, max(keepFor, c.RetryAfter))
	}
	if kind := entry.Failure.Kind; entry.Known && age < keepFor && (c.AnyError || kind == Transient || kind == Failed) {
		return entry.Value, nil
	}
	var none T
	return none, err
}

func (c Cache[T]) isFresh(value T, age time.Duration) bool {
	if c.Fresh != nil {
		return c.Fresh(value, age)
	}
	return age < c.MaxAge
}
