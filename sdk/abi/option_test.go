package abi_test

import (
	"reflect"
	"testing"

	"github.com/motley/motley/sdk/abi"
)

func TestSetOptionReadsEveryOption(t *testing.T) {
	var group abi.Group
	for name, value := range map[string]string{
		"scaledownutilizationthreshold": "0.5", "ScaleDownGpuUtilizationThreshold": " 1\n", "scaledownunneededtime": "1m",
		"scaledownunreadytime": "2m", "maxnodeprovisiontime": "3m", "ignoredaemonsetsutilization": "False",
	} {
		if err := group.SetOption(name, value); err != nil {
			t.Error(err)
		}
	}
	want := &abi.Options{
		ScaleDownUtilizationThreshold: new(0.5), ScaleDownGPUUtilizationThreshold: new(1.0), ScaleDownUnneededTime: "1m",
		ScaleDownUnreadyTime: "2m", MaxNodeProvisionTime: "3m", IgnoreDaemonSetsUtilization: new(false),
	}
	if !reflect.DeepEqual(group.Options, want) {
		t.Errorf("got %+v, want %+v", group.Options, want)
	}
}

func TestABadOptionChangesNothing(t *testing.T) {
	for _, bad := range [][2]string{
		{"typo", "1"}, {"scaledownutilizationthreshold", "50"}, {"scaledownutilizationthreshold", "NaN"},
		{"scaledownunneededtime", "10"}, {"scaledownunneededtime", "-1m"}, {"ignoredaemonsetsutilization", "maybe"},
	} {
		var group abi.Group
		if err := group.SetOption(bad[0], bad[1]); err == nil || group.Options != nil {
			t.Errorf("%q: got %+v, %v", bad, group.Options, err)
		}
	}
}
