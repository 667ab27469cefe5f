package sandbox

import (
	"fmt"
	"sync/atomic"

	"github.com/tetratelabs/wazero/experimental"

	"github.com/motley/motley/host/internal/wasm/meter"
)

const atSharedLimit = "at the limit for all its instances together, which follows limits.memoryMiB"

// linearMemory is a guest's memory. It is reserved whole and outside Go's heap, so
// growing copies nothing, and closing gives it back to the system at once.
type linearMemory struct {
	limit    int
	quota    *atomic.Int64
	pause    func()
	reserved []byte
	size     int
	// exhausted says where it last failed to grow in this call, if it did.
	exhausted string
}

// Allocate panics, as wazero's interface has no error; Instantiate recovers.
func (m *linearMemory) Allocate(initial, _ uint64) experimental.LinearMemory {
	if initial > uint64(m.limit) {
		panic(fmt.Errorf("it starts with %d MiB of memory, over its limit of %d MiB", initial>>20, m.limit>>20))
	}
	var err error
	if m.reserved, err = reserve(m.limit); err != nil {
		panic(fmt.Errorf("reserving its memory: %w", err))
	}
	return m
}

func (m *linearMemory) Reallocate(size uint64) []byte {
	if size == meter.PauseSize {
		m.pause()
		return nil
	}
	more := int64(size) - int64(m.size)
	switch left := m.quota.Add(-more); {
	case size > uint64(m.limit):
		m.exhausted = fmt.Sprintf("at its limit of %d MiB, which limits.memoryMiB sets", m.limit>>20)
	case left < 0:
		m.exhausted = atSharedLimit
	case more > 0 && commit(m.reserved[m.size:size]) != nil:
		m.exhausted = "when the system gave Motley no more"
	default:
		m.size = int(size)
		return m.reserved[:size:size]
	}
	m.quota.Add(more)
	return nil
}

// Free does nothing: wazero calls it from inside a guest that exits, with that guest's frames still live.
func (m *linearMemory) Free() {}

func (m *linearMemory) release() {
	if m.reserved != nil {
		unreserve(m.reserved)
		m.reserved = nil
		m.quota.Add(int64(m.size))
	}
}
