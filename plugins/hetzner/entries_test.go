package main

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/skim"
)

func TestBadEntryCostsOnlyItself(t *testing.T) {
	const good = `{key: k, effect: NoSchedule}`
	for _, c := range []struct{ with, without, place string }{
		{`labels: {tier: "night:NoSchedule", k: v}`, `labels: {k: v}`, "labels.tier"},
		{`labels: {"a b": c, k: v}`, `labels: {k: v}`, "labels.a b"},
		{`labels: {tier: [a], k: v}`, `labels: {k: v}`, "labels.tier"},
		{`labels: [a]`, ``, "labels"},
		{`taints: [` + good + `, {effect: NoSchedule}]`, `taints: [` + good + `]`, "taints[1]"},
		{`taints: [{key: a, effect: Never}, ` + good + `]`, `taints: [` + good + `]`, "taints[0]"},
		{`taints: [{key: a, value: [b], effect: NoSchedule}]`, ``, "taints[0]"},
		{`taints: [a]`, ``, "taints[0]"},
		{`serverLabels: {"a b": c, k: v}`, `serverLabels: {k: v}`, "serverLabels.a b"},
		{`serverLabels: {hetzner.cloud/x: z}`, ``, "serverLabels.hetzner.cloud/x"},
		{`reserved: {memory: 1GB, cpu: 100m}`, `reserved: {cpu: 100m}`, "reserved.memory"},
		{`reserved: {memory: 1Gi, cpu: 2}`, `reserved: {memory: 1Gi}`, "reserved.cpu"},
		{`reserved: 1Gi`, ``, "reserved"},
		{`options: {scaleDownUnneededTime: 10, scaleDownUnreadyTime: 5m}`, `options: {scaleDownUnreadyTime: 5m}`, "options.scaleDownUnneededTime"},
		{`options: {maxNodeProvisionTime: 5s}`, ``, "options.maxNodeProvisionTime"},
		{`options: {ignoreDaemonSetsUtilization: maybe}`, ``, "options.ignoreDaemonSetsUtilization"},
		{`options: {fast: true}`, ``, "options.fast"},
		{`memoryOverheadPercent: "NaN"`, ``, "memoryOverheadPercent"},
		{`maxPods: many`, ``, "maxPods"},
		{`creationTimeout: "10"`, ``, "creationTimeout"},
	} {
		for layer, shape := range map[string]string{
			"defaults":      `defaults: {%s}, pools: {a: {image: debian-12, cloudInit: x}}`,
			"nodeConfigs.a": `clusterConfig: {imagesForArch: {amd64: debian-12}, nodeConfigs: {a: {%s}}}, pools: {a: {cloudInit: x}}`,
			"pools.a":       `pools: {a: {%s}}, defaults: {image: debian-12, cloudInit: x}`,
		} {
			withRig(t, func(r *rig) {
				outcome := func(settings string) (sdk.Listing, []any) {
					r.configure(`{nodes: ["0:5:cx23:fsn1:a"], ` + fmt.Sprintf(shape, settings) + `}`)
					listing := r.list()
					g := listing.Groups[0]
					return listing, []any{g.Template, g.Options, g.Frozen, g.CannotGrow, r.boot("a").Labels}
				}
				_, want := outcome(c.without)
				listing, got := outcome(c.with)
				r.equal(c.with+" in "+layer, got, want)
				r.says(slices.Concat(listing.Warnings, listing.Groups[0].Warnings), layer+"."+c.place+" is ignored")
			})
		}
	}
}

func TestPoolsDoNotShareEntries(t *testing.T) {
	withRig(t, func(r *rig) {
		r.configure(`{nodes: ["0:1:cx23:fsn1:a", "0:1:cx23:fsn1:b"],
			defaults: {labels: {k: all}, taints: [{key: k, value: all, effect: NoSchedule}], options: {scaleDownUnreadyTime: 1m}, reserved: {cpu: 1}},
			pools: {a: {labels: {k: own}, taints: [{key: k, value: own, effect: NoSchedule}], options: {scaleDownUnreadyTime: 2m}, reserved: {cpu: 0}}}}`)
		for pool, want := range map[string][]string{"a": {"own", "own", "2m", "2000m"}, "b": {"all", "all", "1m", "1000m"}} {
			g := r.group(pool)
			r.equal(pool, []string{g.Template.Labels["k"], g.Template.Taints[0].Value, g.Options.ScaleDownUnreadyTime, g.Template.Allocatable["cpu"]}, want)
		}
	})
}

func TestSchemaHasEveryPoolKey(t *testing.T) {
	var described []string
	skim.Value(configSchema).Get("properties", "defaults", "properties").Each(func(key string, _ skim.Value) { described = append(described, key) })
	slices.Sort(described)
	if keys := slices.Sorted(maps.Keys(newPool().fields(decoder{}))); !slices.Equal(described, keys) {
		t.Errorf("the schema has %q, and a pool takes %q", described, keys)
	}
}
