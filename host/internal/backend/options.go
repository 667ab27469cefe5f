package backend

import (
	"cmp"
	"fmt"
	"time"

	"github.com/motley/motley/sdk/abi"
)

// Options holds what a group overrides of CA's flags. A nil field is not overridden.
type Options struct {
	UtilizationThreshold    *float64
	GPUUtilizationThreshold *float64
	UnneededTime            *time.Duration
	UnreadyTime             *time.Duration
	MaxNodeProvisionTime    *time.Duration
	IgnoreDaemonSets        *bool
}

// minProvisionTime keeps a slip such as "10s" for "10m" from deleting every machine while it boots.
const minProvisionTime = time.Minute

func parseOptions(in *abi.Options) (*Options, error) {
	var first error
	share := func(name string, value *float64) *float64 {
		if value != nil && (*value < 0 || *value > 1) {
			first = cmp.Or(first, fmt.Errorf("%s %v is not between 0 and 1", name, *value))
		}
		return value
	}
	duration := func(name, text string, least time.Duration) *time.Duration {
		if text == "" {
			return nil
		}
		d, err := time.ParseDuration(text)
		if err != nil || d < least {
			first = cmp.Or(first, fmt.Errorf("%s %.40q is not a duration such as 10m, of at least %v", name, text, least))
		}
		return &d
	}
	out := Options{
		UtilizationThreshold:    share("scaleDownUtilizationThreshold", in.ScaleDownUtilizationThreshold),
		GPUUtilizationThreshold: share("scaleDownGpuUtilizationThreshold", in.ScaleDownGPUUtilizationThreshold),
		UnneededTime:            duration("scaleDownUnneededTime", in.ScaleDownUnneededTime, 0),
		UnreadyTime:             duration("scaleDownUnreadyTime", in.ScaleDownUnreadyTime, 0),
		MaxNodeProvisionTime:    duration("maxNodeProvisionTime", in.MaxNodeProvisionTime, minProvisionTime),
		IgnoreDaemonSets:        in.IgnoreDaemonSetsUtilization,
	}
	if first != nil || out == (Options{}) {
		return nil, first
	}
	return &out, nil
}
