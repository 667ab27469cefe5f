//go:build !linux

package compile

import (
	"math"
	"os"
	"runtime/metrics"
	"time"
)

func executable() (string, error) { return os.Executable() }

// residentBytes leaves out the finished code, which Go's runtime does not know.
func residentBytes() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}

// cpuTime is not measured here, so the deadline goes by the clock alone.
func cpuTime() time.Duration { return math.MaxInt64 }

func limitInKernel(int64) error { return nil }
