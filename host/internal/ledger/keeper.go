package ledger

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/motley/motley/host/internal/backend"
)

const (
	timeout = 2 * time.Second
	// writeEvery paces the writes that no change waits for, and is how long a look at the holder is good for.
	writeEvery = time.Second
	// checkEvery finds a ledger that was emptied or damaged while nothing changed.
	checkEvery = 30 * time.Second
	retryEvery = 5 * time.Second
	// mostConflicts ends a race with another writer.
	mostConflicts = 5
)

// Read is Load for a caller that must not wait long.
func Read(ctx context.Context, store Store) (State, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return Load(ctx, store)
}

// Load returns the stored state, without taking the ledger over.
func Load(ctx context.Context, store Store) (State, error) {
	data, _, err := store.Load(ctx)
	if err != nil {
		return State{}, err
	}
	return decode(data)
}

// Keeper writes the ledger while this process is in charge. The provider's lock guards it.
//
// Every write first reads the holder, and replaces only what it read. So a process
// that another has taken over from finds out before its next change.
type Keeper struct {
	// Store is nil where there is nowhere to write.
	Store Store
	// Holder names this process.
	Holder string
	Runner backend.Runner
	// Snapshot returns what to write, and Restore takes in what another process wrote.
	Snapshot func() State
	Restore  func(State)
	// Opened hears that Open has ended, whether or not it worked.
	Opened func()
	// Deposed hears that another process has taken the ledger over.
	Deposed func(holder string)

	term    *term // nil unless this process is in charge
	busy    bool
	held    bool // by Together
	failure error
	alarm   backend.Alarm
}

// term is one unbroken time in charge.
type term struct {
	stored          []byte // as last read or written
	opened, claimed bool
	dirty, urgent   bool
	conflicts       int
	checkedAt       time.Time
	waiting         []func()
}

// Open reads the ledger, and writes this process into it as the holder.
func (k *Keeper) Open() {
	if k.Store == nil {
		k.Opened()
		return
	}
	k.term = &term{dirty: true, urgent: true}
	k.advance()
}

// Close writes what is left, unless another process is the holder by then.
func (k *Keeper) Close() {
	t := k.term
	if t == nil {
		return
	}
	k.term = nil
	if t.claimed && t.dirty && !k.busy {
		k.exchange(t, nil)
	}
	t.release()
}

// Changed has the state written soon.
func (k *Keeper) Changed() {
	if k.term != nil {
		k.term.dirty = true
		k.advance()
	}
}

// Ordered has the state written before the next change starts.
func (k *Keeper) Ordered() {
	if k.term != nil {
		k.term.urgent = true
		k.Changed()
	}
}

// Together runs a change of several parts, and starts no write before its end. A crash would otherwise leave half of it on record.
func (k *Keeper) Together(change func()) {
	k.held = true
	change()
	k.held = false
	k.advance()
}

// Then runs next once every order is recorded and the holder has been checked, or once either has failed:
// Motley then scales on from memory. next must see for itself whether this process is still in charge.
func (k *Keeper) Then(next func()) {
	t := k.term
	if t == nil || k.failure != nil || (!t.urgent && !k.busy && k.Runner.Now().Sub(t.checkedAt) < writeEvery) {
		next()
		return
	}
	t.waiting = append(t.waiting, next)
	k.advance()
}

// Failure says why the ledger could not be read or written at the last try.
func (k *Keeper) Failure() error { return k.failure }

func (k *Keeper) advance() {
	t := k.term
	if t == nil || k.busy || k.held || (!t.dirty && len(t.waiting) == 0) {
		return
	}
	var due time.Time
	switch {
	case t.conflicts > 0:
	case k.failure != nil:
		due = t.checkedAt.Add(retryEvery)
	case !t.urgent:
		due = t.checkedAt.Add(writeEvery)
	}
	if k.Runner.Now().Before(due) {
		k.alarm.Set(k.Runner, due, k.advance)
		t.release() // The last exchange covers them, or has failed.
		return
	}
	waiting := t.waiting
	t.waiting = nil
	k.exchange(t, waiting)
}

func (t *term) release() {
	waiting := t.waiting
	t.waiting = nil
	for _, next := range waiting {
		next()
	}
}

// outcome is what an exchange with the store came to.
type outcome struct {
	stored []byte
	// foreign is set, and nothing written, if another process has written since the last exchange.
	foreign *State
	err     error
}

func (k *Keeper) exchange(t *term, waiting []func()) {
	t.dirty, t.urgent = false, false
	data, err := encode(k.Snapshot(), k.Holder)
	if len(waiting) == 0 && k.failure == nil && t.claimed && bytes.Equal(data, t.stored) && k.Runner.Now().Sub(t.checkedAt) < checkEvery {
		return
	}
	k.busy = true
	result, known := outcome{err: err}, t.stored
	k.Runner.Go(nil, func(ctx context.Context) {
		if err == nil {
			result = k.write(ctx, known, data)
		}
	}, func() {
		k.busy = false
		if k.term == t && k.mustRepeat(t, result) {
			t.dirty, t.urgent, t.waiting = true, true, append(waiting, t.waiting...)
			k.advance()
			return
		}
		if k.term == t {
			k.conclude(t, result)
		}
		for _, next := range waiting {
			next()
		}
		k.advance()
	})
}

// write runs without the lock. It outlives a shutdown, which would otherwise lose the last changes.
func (k *Keeper) write(ctx context.Context, known, data []byte) outcome {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	stored, save, err := k.Store.Load(ctx)
	if err != nil {
		return outcome{stored: known, err: err}
	}
	result := outcome{stored: stored}
	if !bytes.Equal(stored, known) {
		state, err := decode(stored)
		if err != nil {
			return outcome{stored: known, err: err}
		}
		if state.Holder != "" && state.Holder != k.Holder {
			result.foreign = &state
			return result
		}
	}
	if bytes.Equal(stored, data) {
		return result
	}
	result.err = save(data)
	if result.err == nil {
		result.stored = data
	}
	return result
}

// mustRepeat takes in a predecessor's records, and reports whether the write has still to be made.
func (k *Keeper) mustRepeat(t *term, result outcome) bool {
	t.stored = result.stored
	inherited := result.foreign != nil && !t.claimed
	if inherited {
		k.Restore(*result.foreign)
	}
	t.conflicts++
	return (inherited || errors.Is(result.err, ErrConflict)) && t.conflicts <= mostConflicts
}

func (k *Keeper) conclude(t *term, result outcome) {
	t.conflicts, t.checkedAt = 0, k.Runner.Now()
	if result.foreign != nil {
		t.dirty = false
		k.Deposed(result.foreign.Holder)
		return
	}
	k.failure = result.err
	t.claimed, t.dirty = t.claimed || result.err == nil, t.dirty || result.err != nil
	if !t.opened {
		t.opened = true
		k.Opened()
	}
}
