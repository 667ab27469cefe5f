package externalgrpc

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"k8s.io/utils/ptr"

	"github.com/motley/motley/host/internal/backend"
	pb "github.com/motley/motley/internal/externalgrpcpb"
)

// CA's own defaults, for a request that lacks them.
const (
	defaultUnneededTime  = 10 * time.Minute
	defaultUnreadyTime   = 20 * time.Minute
	defaultProvisionTime = 15 * time.Minute
)

// mergeOptions fills every field in both forms. CA takes a reply in place of all
// its defaults: an omitted duration crashes old releases, and is zero in new ones.
func mergeOptions(defaults *pb.Options, overrides *backend.Options) *pb.Options {
	merged := &pb.Options{
		UtilizationThreshold:    ptr.Deref(overrides.UtilizationThreshold, defaults.GetUtilizationThreshold()),
		GpuUtilizationThreshold: ptr.Deref(overrides.GPUUtilizationThreshold, defaults.GetGpuUtilizationThreshold()),
		IgnoreDaemonSets:        ptr.Deref(overrides.IgnoreDaemonSets, defaults.GetIgnoreDaemonSets()),
		ZeroOrMaxScaling:        defaults.GetZeroOrMaxScaling(),
	}
	merged.OldUnneededTime, merged.NewUnneededTime = mergeDuration(overrides.UnneededTime, defaults.GetOldUnneededTime(), defaults.GetNewUnneededTime(), defaultUnneededTime)
	merged.OldUnreadyTime, merged.NewUnreadyTime = mergeDuration(overrides.UnreadyTime, defaults.GetOldUnreadyTime(), defaults.GetNewUnreadyTime(), defaultUnreadyTime)
	merged.OldProvisionTime, merged.NewProvisionTime = mergeDuration(overrides.MaxNodeProvisionTime, defaults.GetOldProvisionTime(), defaults.GetNewProvisionTime(), defaultProvisionTime)
	return merged
}

func mergeDuration(override *time.Duration, oldForm *pb.Nanoseconds, newForm *durationpb.Duration, fallback time.Duration) (*pb.Nanoseconds, *durationpb.Duration) {
	d := ptr.Deref(override, duration(oldForm, newForm, fallback))
	return &pb.Nanoseconds{Value: int64(d)}, durationpb.New(d)
}

func duration(oldForm *pb.Nanoseconds, newForm *durationpb.Duration, fallback time.Duration) time.Duration {
	switch {
	case newForm != nil:
		return newForm.AsDuration()
	case oldForm != nil:
		return time.Duration(oldForm.GetValue())
	}
	return fallback
}
