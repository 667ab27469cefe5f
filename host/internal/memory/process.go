package memory

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// programSize is what the binary's own pages and Go's runtime keep resident.
	programSize = 48 << 20
	// This part of the limit is never given out. It is for garbage, and for the heap's growth since the last collection.
	headroomDivisor = 8
	// Changing the collector's limit stops the world, so it moves in steps.
	collectorStep = 16 << 20
)

// operatorLimit is GOMEMLIMIT, or the largest number.
var operatorLimit = debug.SetMemoryLimit(-1)

// ForProcess returns the budget of this process: LimitVariable, or else the cgroup's limit.
// From then on, Go's collector keeps the heap within what is left of it.
func ForProcess(getenv func(string) string) (*Budget, error) {
	limit, err := findLimit(getenv(LimitVariable), os.DirFS("/"))
	if err != nil {
		return nil, err
	}
	p := &process{headroom: limit / headroomDivisor, samples: []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"}}}
	p.leave(limit)
	return &Budget{limit: limit, host: p}, nil
}

// process measures Go's heap, which holds the nodes, the listings, modules' files and what wazero has decoded of them.
type process struct {
	headroom       int64
	collectorLimit int64
	samples        []metrics.Sample
}

func (p *process) size() int64 {
	metrics.Read(p.samples)
	live, everMapped := int64(p.samples[0].Value.Uint64()), int64(p.samples[1].Value.Uint64())
	size := programSize + live + p.headroom
	// Go never unmaps its heap, and `ulimit -d` counts what is mapped.
	if dataIsLimited() {
		return max(size, programSize+everMapped)
	}
	return size
}

func (p *process) leave(bytes int64) {
	wanted := max(bytes-programSize-collectorStep, collectorStep)
	if wanted <= p.collectorLimit-collectorStep || wanted >= p.collectorLimit+collectorStep {
		p.collectorLimit = wanted
		debug.SetMemoryLimit(min(wanted, operatorLimit))
	}
}
