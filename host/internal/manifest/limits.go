package manifest

import (
	"time"

	"github.com/motley/motley/host/internal/backend"
)

type limits struct {
	MemoryMiB          int    `json:"memoryMiB"`
	OutputMiB          int    `json:"outputMiB"`
	ResponseMiB        int    `json:"responseMiB"`
	LogLinesPerMinute  int    `json:"logLinesPerMinute"`
	MaxParallelChanges int    `json:"maxParallelChanges"`
	ClaimTimeout       string `json:"claimTimeout"`
	CallTimeout        string `json:"callTimeout"`
	RequestTimeout     string `json:"requestTimeout"`
}

// Limits bound a plugin. Sizes are in bytes.
type Limits struct {
	Memory, Output, Response int
	LogLinesPerMinute        int
	// MaxParallelChanges is zero if the manifest sets none.
	MaxParallelChanges                        int
	ClaimTimeout, CallTimeout, RequestTimeout time.Duration
}

// resolve applies the defaults, and ceilings that keep a manifest from undoing the sandbox.
func (l limits) resolve(r *resolver) Limits {
	mostMemory := 256
	if r.operator {
		mostMemory = 1024
	}
	return Limits{
		Memory:             r.number("limits.memoryMiB", l.MemoryMiB, 128, mostMemory) << 20,
		Output:             r.number("limits.outputMiB", l.OutputMiB, 16, 64) << 20,
		Response:           r.number("limits.responseMiB", l.ResponseMiB, 16, 64) << 20,
		LogLinesPerMinute:  r.number("limits.logLinesPerMinute", l.LogLinesPerMinute, 60, 6000),
		MaxParallelChanges: r.number("limits.maxParallelChanges", l.MaxParallelChanges, 0, backend.MaxChanges),
		ClaimTimeout:       r.duration("limits.claimTimeout", l.ClaimTimeout, time.Second, time.Millisecond, 10*time.Second),
		CallTimeout:        r.duration("limits.callTimeout", l.CallTimeout, time.Minute, time.Millisecond, 4*time.Minute),
		RequestTimeout:     r.duration("limits.requestTimeout", l.RequestTimeout, 20*time.Second, time.Millisecond, 2*time.Minute),
	}
}
