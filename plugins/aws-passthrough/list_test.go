package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/awssim"
)

func TestUnconfiguredSendsNothing(t *testing.T) {
	a := newAccount(t, awssim.Group{Name: "g"})
	a.configure(`{}`)
	equal(t, a.list(), sdk.Listing{})
	equal(t, len(a.Requests()), 0)
}

func TestBadSettingsAreNamed(t *testing.T) {
	for config, place := range map[string]string{
		`{"pools": []}`:                       "pools",
		`{"nodes": ["1:g"]}`:                  "1:g",
		`{"nodes": ["1:2: "]}`:                "1:2: ",
		`{"discovery": ["asg:tag="]}`:         "asg:tag=",
		`{"discovery": ["asg:tag=a,,b"]}`:     "a,,b",
		`{"discovery": ["asg:name=workers"]}`: "asg:name=workers",
	} {
		err := new(plugin).Configure(t.Context(), sdk.Settings{Config: json.RawMessage(config)})
		equal(t, sdk.KindOf(err), sdk.Misconfigured)
		mentions(t, err, place)
	}
}

func TestDiscoveryNeedsEveryTagOfEveryFlag(t *testing.T) {
	a := newAccount(t,
		awssim.Group{Name: "ours", Min: 1, Max: 7, Desired: 1, Tags: map[string]string{"cluster": "a=b", "k8s.io/on": ""}},
		awssim.Group{Name: "theirs", Tags: map[string]string{"cluster": "other", "k8s.io/on": ""}},
		awssim.Group{Name: "off", Tags: map[string]string{"cluster": "a=b"}})
	a.configure(`{"discovery": ["asg:tag=scaled, cluster=a=b", " ASG:Tag=k8s.io/on\n"]}`)
	groups := a.list().Groups
	equal(t, []any{len(groups), groups[0].Name, groups[0].MinSize, groups[0].MaxSize}, []any{1, "ours", 1, 7})

	a.configure(`{"discovery": ["asg:tag=typo"]}`)
	mentions(t, a.list().Warnings, "no Auto Scaling group has all the discovery tags")
}

func TestNamedGroups(t *testing.T) {
	a := newAccount(t, awssim.Group{Name: "g", Max: 9}, awssim.Group{Name: "narrow", Min: 1, Max: 3, Desired: 1}, awssim.Group{Name: "upside", Max: 3}, awssim.Group{Name: "twice", Max: 3})
	a.configure(`{"nodes": ["2:5:g", " 2:5:g\n", "0:10:narrow", "3:1:upside", "0:1:twice", "0:2:twice", "0:1:absent"], "discovery": ["asg:tag=scaled"]}`)
	equal(t, len(a.list().Groups), 5)
	g, narrow := a.group("g"), a.group("narrow")
	equal(t, []any{g.MinSize, g.MaxSize, g.Frozen == nil, len(g.Warnings)}, []any{2, 5, true, 0})
	equal(t, []int{narrow.MinSize, narrow.MaxSize}, []int{1, 3})
	mentions(t, narrow.Warnings, "allows 1 to 3")
	mentions(t, a.group("upside").Frozen, "3:1:upside")
	mentions(t, a.group("twice").Frozen, "different bounds")
	mentions(t, a.group("absent").Frozen, "no Auto Scaling group named absent")
}

func TestEveryPageIsRead(t *testing.T) {
	a := newAccount(t)
	var specs []string
	for n := range 130 {
		a.add(awssim.Group{Name: fmt.Sprint("g ", n), Max: 1, Desired: 1})
		specs = append(specs, fmt.Sprint("0:1:g ", n))
	}
	a.SetPageSize(40)
	named, _ := json.Marshal(specs)
	for _, config := range []string{`{"discovery": ["asg:tag=scaled"]}`, `{"nodes": ` + string(named) + `}`} {
		a.configure(config)
		groups := a.list().Groups
		equal(t, len(groups), 130)
		for n, instance := range a.Instances() {
			equal(t, groups[n].Instances, []sdk.Instance{{ID: instance.ID, ProviderID: instance.ProviderID(), Name: instance.PrivateDNSName, State: sdk.Running}})
		}
	}
}

func TestASteadyListingIsOneRequest(t *testing.T) {
	a := newAccount(t, awssim.Group{Name: "g", Max: 3, Desired: 2}, awssim.Group{Name: "h", Max: 3})
	first, before := a.list(), len(a.Requests())
	equal(t, a.list(), first)
	equal(t, a.Requests()[before:], []awssim.Request{{Action: "DescribeAutoScalingGroups"}})
}

func TestLifecycleStates(t *testing.T) {
	for lifecycle, want := range map[string]sdk.State{
		"Pending": sdk.Creating, "Pending:Wait": sdk.Creating, "InService": sdk.Running, "Quarantined": sdk.Running, "NewInFuture": sdk.Running,
		"Terminating:Wait": sdk.Deleting, "Terminated": sdk.Deleting, "Standby": "", "Detaching": "", "Warmed:Running": "",
	} {
		a := newAccount(t, awssim.Group{Name: "g", Max: 1, Desired: 1})
		id := a.Instances()[0].ID
		a.UpdateInstance(id, func(i *awssim.Instance) { i.State = lifecycle })
		if listing := a.list(); want == "" {
			equal(t, len(listing.Groups[0].Instances), 0)
			equal(t, listing.Fixed, []sdk.Fixed{{ID: id, Note: lifecycle + " in the Auto Scaling group g"}})
		} else {
			equal(t, listing.Groups[0].Instances[0].State, want)
		}
	}
}

func TestWeightedGroupsAreRefusedByName(t *testing.T) {
	for _, group := range []awssim.Group{
		{Name: "g", Max: 9, Desired: 1, CapacityType: "vcpu"},
		{Name: "g", Max: 9, Desired: 1, Overrides: []awssim.Override{{InstanceType: "m5.large", Weight: "1"}, {InstanceType: "m5.xlarge", Weight: "2"}}},
	} {
		a := newAccount(t, group, awssim.Group{Name: "plain", CapacityType: "units", Overrides: []awssim.Override{{InstanceType: "m5.large", Weight: "1"}}})
		mentions(t, a.group("g").Frozen, "group g is weighted")
		equal(t, a.group("g").Size, nil)
		equal(t, a.group("plain").Frozen, nil)
		_, err := a.resize(1, 2)
		mentions(t, err, "weighted")
		mentions(t, a.delete(a.Instances()[0].ID), "weighted")
	}
}

func TestAGroupWithAnOperatorIsFrozen(t *testing.T) {
	a := newAccount(t, awssim.Group{Name: "g", Max: 9, Desired: 1, Operator: "ecs.amazonaws.com"})
	mentions(t, a.group("g").Frozen, "operator ecs.amazonaws.com")
	_, err := a.resize(1, 2)
	mentions(t, err, "operator")
	mentions(t, a.delete(a.Instances()[0].ID), "operator")
}

func TestSuspendedLaunchStopsGrowth(t *testing.T) {
	a := newAccount(t, awssim.Group{Name: "g", Suspended: []string{"Launch"}}, awssim.Group{Name: "h", Suspended: []string{"AZRebalance"}})
	mentions(t, a.group("g").CannotGrow, "Launch process is suspended")
	equal(t, a.group("h").CannotGrow, nil)
}

func TestADeniedLookUpIsNamedAndStopsNothingElse(t *testing.T) {
	for _, permission := range [][2]string{
		{"ec2", "DescribeInstanceTypes"}, {"ec2", "DescribeLaunchTemplateVersions"}, {"ec2", "DescribeInstances"}, {"autoscaling", "DescribeScalingActivities"},
	} {
		a := newAccount(t, awssim.Group{Name: "g", Max: 5, Desired: 1}, awssim.Group{Name: "h", Max: 5, Desired: 1})
		a.SetDenied(permission[1], true)
		a.failLaunches("no capacity")
		a.mustResize(1, 2)
		mentions(t, a.list(), "Allow "+permission[0]+":"+permission[1])
		group := a.group("g")
		equal(t, []any{group.Frozen == nil, group.CannotGrow == nil, *group.Size}, []any{true, true, 2})
		equal(t, len(a.Requests(permission[1])), 1)
	}
}

func TestABadReplyIsNeverAnEmptyListing(t *testing.T) {
	const empty = "<DescribeAutoScalingGroupsResponse><DescribeAutoScalingGroupsResult/></DescribeAutoScalingGroupsResponse>"
	for _, reply := range []struct {
		status int
		body   string
		want   sdk.Kind
	}{
		{200, "", sdk.Transient},
		{200, "<html><body>Sign in</body></html>", sdk.Transient},
		{200, empty, sdk.Transient},
		{200, empty[:60], sdk.Transient},
		{400, "<ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>", sdk.Transient},
		{403, "<ErrorResponse><Error><Code>InvalidClientTokenId</Code></Error></ErrorResponse>", sdk.Unauthorized},
		{404, "no such page", sdk.Misconfigured},
		{502, "bad gateway", sdk.Transient},
	} {
		a := newAccount(t)
		a.ctx = sdktest.Context(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(reply.status)
			_, _ = io.WriteString(w, reply.body)
		}))
		_, err := a.plugin.List(a.ctx)
		equal(t, sdk.KindOf(err), reply.want)
		equal(t, sdk.KindOf(a.delete("i-1")), reply.want)
	}
}

func TestInstancesOfAnEarlierLaunchTemplateAreOutdated(t *testing.T) {
	a := newAccount(t)
	a.AddLaunchTemplate(awssim.LaunchTemplate{Name: "lt", Versions: []string{"m5.large"}})
	a.add(awssim.Group{Name: "g", Max: 5, Desired: 1, LaunchTemplate: "lt", TemplateVersion: "$Latest"})
	a.configure(`{"nodes": ["0:5:g"]}`)
	marks := func() (all []string) {
		for _, in := range a.group("g").Instances {
			all = append(all, in.Outdated)
		}
		return all
	}
	equal(t, marks(), []string{""})

	// The plugin still remembers that the latest version is 1.
	a.AddLaunchTemplate(awssim.LaunchTemplate{Name: "lt", Versions: []string{"m5.large", "m5.xlarge"}})
	a.mustResize(1, 2)
	equal(t, marks(), []string{"", ""})
	a.restart()
	equal(t, marks(), []string{"its launch template's version is 1, not 2", ""})

	a.UpdateGroup("g", func(g *awssim.Group) { g.TemplateVersion = "1" })
	equal(t, marks(), []string{"", "its launch template's version is 2, not 1"})

	a.AddLaunchTemplate(awssim.LaunchTemplate{Name: "other", Versions: []string{"m5.large"}})
	a.UpdateGroup("g", func(g *awssim.Group) { g.LaunchTemplate = "other" })
	mentions(t, marks()[0], "is lt-lt, not lt-other")

	a.UpdateGroup("g", func(g *awssim.Group) {
		g.Overrides = []awssim.Override{{InstanceType: "m5.large", LaunchTemplate: "lt"}}
	})
	equal(t, marks(), []string{"", ""})
}
