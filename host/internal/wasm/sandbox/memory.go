package sandbox

import (
	"errors"
	"fmt"

	"github.com/tetratelabs/wazero/experimental"

	"github.com/motley/motley/host/internal/memory"
	"github.com/motley/motley/host/internal/wasm/meter"
)

// instanceOverhead covers an instance's small stacks, its console and its bookkeeping.
const instanceOverhead = 512 << 10

// take counts memory that the instance is about to use. Its error follows the words "out of memory".
func (in *Instance) take(bytes int64) error {
	err := in.env.Account.Take(bytes)
	if err != nil {
		if in.closeSpares != nil {
			in.closeSpares()
		}
		in.env.Account.Reclaim()
		err = in.env.Account.Take(bytes)
	}
	switch {
	case errors.Is(err, memory.ErrAccountLimit):
		return errors.New("at the limit for all its instances together, which follows limits.memoryMiB")
	case err != nil:
		return fmt.Errorf("past its share: %w", err)
	}
	return nil
}

// borrow returns a take for memory that is needed only until giveBack.
func (in *Instance) borrow() (take func(bytes int64) error, giveBack func()) {
	var taken int64
	take = func(bytes int64) error {
		if err := in.take(bytes); err != nil {
			return err
		}
		taken += bytes
		return nil
	}
	return take, func() { in.env.Account.Give(taken) }
}

// linearMemory is a guest's memory. It is reserved whole and outside Go's heap, so
// growing copies nothing, and closing gives it back to the system at once.
type linearMemory struct {
	in       *Instance
	reserved []byte
	size     int
}

// Allocate panics, as wazero's interface has no error; Instantiate recovers.
func (m *linearMemory) Allocate(initial, _ uint64) experimental.LinearMemory {
	limit := m.in.env.MemoryLimit
	if initial > uint64(limit) {
		panic(fmt.Errorf("it starts with %d MiB of memory, over its limit of %d MiB", initial>>20, limit>>20))
	}
	var err error
	if m.reserved, err = reserve(limit); err != nil {
		panic(fmt.Errorf("reserving its memory: %w", err))
	}
	return m
}

func (m *linearMemory) Reallocate(size uint64) []byte {
	if size == meter.PauseSize {
		m.in.pause()
		return nil
	}
	if err := m.grow(size); err != nil {
		m.in.exhausted = fmt.Errorf("it ran out of memory %w", err)
		return nil
	}
	return m.reserved[:size:size]
}

func (m *linearMemory) grow(size uint64) error {
	if size > uint64(len(m.reserved)) {
		return fmt.Errorf("at its limit of %d MiB, which limits.memoryMiB sets", len(m.reserved)>>20)
	}
	more, account := int64(size)-int64(m.size), m.in.env.Account
	if err := m.in.take(more); err != nil {
		return err
	}
	if more > 0 && commit(m.reserved[m.size:size]) != nil {
		account.Give(more)
		return errors.New("when the system gave Motley no more")
	}
	account.NoteMapped(more)
	m.size = int(size)
	return nil
}

// Free does nothing: wazero calls it from inside a guest that exits, with that guest's frames still live.
func (m *linearMemory) Free() {}

func (m *linearMemory) release() {
	if m.reserved != nil {
		unreserve(m.reserved)
		m.reserved = nil
		m.in.env.Account.NoteMapped(-int64(m.size))
	}
}
