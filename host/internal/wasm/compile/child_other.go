//go:build !linux

package compile

import (
	"os"
	"runtime/metrics"
)

func executable() (string, error) { return os.Executable() }

// residentBytes leaves out the finished code, which Go's runtime does not know.
func residentBytes() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}

func limitInKernel(int64) error { return nil }
