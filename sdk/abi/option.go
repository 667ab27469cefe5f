package abi

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// SetOption reads one option as the in-tree providers' tags and annotations spell it,
// such as "scaledownunneededtime" and "20m". After an error the group is as it was.
func (g *Group) SetOption(name, value string) error {
	options := cmp.Or(g.Options, &Options{})
	err := options.set(name, value)
	if err == nil {
		g.Options = options
	}
	return err
}

func (o *Options) set(name, value string) error {
	value = strings.TrimSpace(value)
	switch strings.ToLower(name) {
	case "scaledownutilizationthreshold":
		return setShare(&o.ScaleDownUtilizationThreshold, value)
	case "scaledowngpuutilizationthreshold":
		return setShare(&o.ScaleDownGPUUtilizationThreshold, value)
	case "scaledownunneededtime":
		return setDuration(&o.ScaleDownUnneededTime, value)
	case "scaledownunreadytime":
		return setDuration(&o.ScaleDownUnreadyTime, value)
	case "maxnodeprovisiontime":
		if duration, err := time.ParseDuration(value); err == nil && duration < time.Minute {
			return fmt.Errorf("%q is less than a minute, in which no machine joins", value)
		}
		return setDuration(&o.MaxNodeProvisionTime, value)
	case "ignoredaemonsetsutilization":
		ignore, err := strconv.ParseBool(value)
		if err != nil {
			return fmt.Errorf("%q is neither true nor false", value)
		}
		o.IgnoreDaemonSetsUtilization = &ignore
		return nil
	}
	return fmt.Errorf("there is no option %q", name)
}

func setShare(option **float64, value string) error {
	share, err := strconv.ParseFloat(value, 64)
	if err != nil || !(share >= 0 && share <= 1) {
		return fmt.Errorf("%q is not a number from 0 to 1", value)
	}
	*option = &share
	return nil
}

func setDuration(option *string, value string) error {
	if duration, err := time.ParseDuration(value); err != nil || duration < 0 {
		return fmt.Errorf("%q is not a duration such as 10m", value)
	}
	*option = value
	return nil
}
