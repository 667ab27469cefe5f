// Package memory divides the process's memory limit among Motley itself, compiled code, instances and compiles.
package memory

import (
	"errors"
	"fmt"
	"sync"
)

// RaiseLimit is the next step after a Shortage.
const RaiseLimit = "raise the container's memory limit, or " + LimitVariable

// The room for updates is a fifth of the limit, and no more than this.
const updateDivisor, largestUpdateRoom = 5, 200 << 20

// ErrAccountLimit says that an account, or one above it, is at its own limit.
var ErrAccountLimit = errors.New("the account is at its limit")

// Shortage says that something does not fit the budget.
type Shortage struct{ Needed, Free, Limit int64 }

func (s *Shortage) Error() string {
	return fmt.Sprintf("that takes %d MiB of free memory, and %d MiB of Motley's limit of %d MiB are free; %s", MiB(s.Needed), s.Free>>20, s.Limit>>20, RaiseLimit)
}

// MiB rounds a need up.
func MiB(bytes int64) int64 { return (bytes + 1<<20 - 1) >> 20 }

// Budget knows how much of the limit is free. Accounts draw on it.
type Budget struct {
	limit int64
	host  host

	mu         sync.Mutex // also guards every account
	held       int64
	mapped     int64
	reclaimers map[*Account]func()
}

// host is the part of the process that has no account.
type host interface {
	// size is what to leave for it.
	size() int64
	// leave tells it how much of the limit is not mapped outside Go's heap.
	leave(bytes int64)
}

type noHost struct{}

func (noHost) size() int64 { return 0 }
func (noHost) leave(int64) {}

// NewBudget returns a budget of which accounts can have all. ForProcess also leaves room for Motley itself.
func NewBudget(limit int64) *Budget { return &Budget{limit: limit, host: noHost{}} }

// Limit is the whole budget, in bytes.
func (b *Budget) Limit() int64 { return b.limit }

// UpdateRoom is what new plugins and rejected revisions leave free, so that plugins that serve can still be updated.
func (b *Budget) UpdateRoom() int64 { return min(b.limit/updateDivisor, largestUpdateRoom) }

// Free is what neither Motley nor an account holds.
func (b *Budget) Free() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.freeLocked()
}

func (b *Budget) freeLocked() int64 { return max(b.limit-b.host.size()-b.held, 0) }

// changeLocked takes more only if spare stays free.
func (b *Budget) changeLocked(more, spare int64) error {
	if more > 0 {
		if free := b.freeLocked(); more+spare > free {
			return &Shortage{Needed: more + spare, Free: free, Limit: b.limit}
		}
	}
	b.held += more
	return nil
}

// Hold takes memory outside Go's heap until release is called, provided that spare stays free.
func (b *Budget) Hold(bytes, spare int64) (release func(), err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.changeLocked(bytes, spare); err != nil {
		return nil, err
	}
	b.noteMappedLocked(bytes)
	return sync.OnceFunc(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.held -= bytes
		b.noteMappedLocked(-bytes)
	}), nil
}

func (b *Budget) noteMappedLocked(more int64) {
	b.mapped += more
	b.host.leave(b.limit - b.mapped)
}
