package backend

import (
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

// BearsOnScaleDown reports whether they say anything but the provision time.
func (o *Options) BearsOnScaleDown() bool {
	return *o != Options{MaxNodeProvisionTime: o.MaxNodeProvisionTime}
}

func validOptions(o abi.Options, dropped *Dropped) *abi.Options {
	share := func(name string, value **float64) {
		if *value != nil && (**value < 0 || **value > 1) {
			dropped.add("options."+name, "%v is not between 0 and 1", **value)
			*value = nil
		}
	}
	duration := func(name string, text *string, least time.Duration) {
		if d, err := time.ParseDuration(*text); *text != "" && (err != nil || d < least) {
			dropped.add("options."+name, "%.40q is not a duration such as 10m, of at least %v", *text, least)
			*text = ""
		}
	}
	share("scaleDownUtilizationThreshold", &o.ScaleDownUtilizationThreshold)
	share("scaleDownGpuUtilizationThreshold", &o.ScaleDownGPUUtilizationThreshold)
	duration("scaleDownUnneededTime", &o.ScaleDownUnneededTime, 0)
	duration("scaleDownUnreadyTime", &o.ScaleDownUnreadyTime, 0)
	duration("maxNodeProvisionTime", &o.MaxNodeProvisionTime, minProvisionTime)
	if o == (abi.Options{}) {
		return nil
	}
	return &o
}

// parseOptions takes what validOptions has left.
func parseOptions(in *abi.Options) *Options {
	duration := func(text string) *time.Duration {
		if d, err := time.ParseDuration(text); err == nil {
			return &d
		}
		return nil
	}
	return &Options{
		UtilizationThreshold:    in.ScaleDownUtilizationThreshold,
		GPUUtilizationThreshold: in.ScaleDownGPUUtilizationThreshold,
		UnneededTime:            duration(in.ScaleDownUnneededTime),
		UnreadyTime:             duration(in.ScaleDownUnreadyTime),
		MaxNodeProvisionTime:    duration(in.MaxNodeProvisionTime),
		IgnoreDaemonSets:        in.IgnoreDaemonSetsUtilization,
	}
}
