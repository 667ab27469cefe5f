package main

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/awssim"
)

func TestTemplateFollowsWhatTheGroupLaunches(t *testing.T) {
	mixed := func(overrides ...awssim.Override) awssim.Group {
		return awssim.Group{LaunchTemplate: "lt", Overrides: append([]awssim.Override{}, overrides...)}
	}
	type capacity = map[string]string
	for name, test := range map[string]struct {
		group          awssim.Group
		instance, arch string
		capacity       capacity
	}{
		"configuration":     {awssim.Group{LaunchConfiguration: "lc"}, "t2.small", "amd64", capacity{"cpu": "1", "memory": "2048Mi"}},
		"default version":   {awssim.Group{LaunchTemplate: "lt"}, "m5.large", "amd64", capacity{"cpu": "2", "memory": "8192Mi"}},
		"numbered version":  {awssim.Group{LaunchTemplate: "lt", TemplateVersion: "2"}, "m6g.large", "arm64", capacity{"cpu": "2", "memory": "8192Mi"}},
		"latest version":    {awssim.Group{LaunchTemplate: "lt", TemplateVersion: "$Latest"}, "g4dn.12xlarge", "amd64", capacity{"cpu": "48", "memory": "196608Mi", "nvidia.com/gpu": "4"}},
		"first override":    {mixed(awssim.Override{InstanceType: "g4ad.xlarge"}, awssim.Override{InstanceType: "t2.small"}), "g4ad.xlarge", "amd64", capacity{"cpu": "4", "memory": "16384Mi", "amd.com/gpu": "1"}},
		"no override":       {mixed(), "m5.large", "amd64", capacity{"cpu": "2", "memory": "8192Mi"}},
		"override template": {mixed(awssim.Override{LaunchTemplate: "attributes"}), "", "", capacity{"cpu": "8", "memory": "1024Mi", "nvidia.com/gpu": "2"}},
		"attributes":        {mixed(awssim.Override{Requirements: &awssim.Requirements{VCPUs: 4, MemoryMiB: 512, NvidiaGPUs: 1}}), "", "", capacity{"cpu": "4", "memory": "512Mi", "nvidia.com/gpu": "1"}},
	} {
		t.Run(name, func(t *testing.T) {
			test.group.Name = "g"
			a := newAccount(t, test.group)
			a.AddLaunchConfiguration("lc", "t2.small")
			a.AddLaunchTemplate(awssim.LaunchTemplate{Name: "lt", Versions: []string{"m5.large", "m6g.large", "g4dn.12xlarge"}})
			a.AddLaunchTemplate(awssim.LaunchTemplate{Name: "attributes", Versions: []string{""}, Requirements: &awssim.Requirements{VCPUs: 8, MemoryMiB: 1024, NvidiaGPUs: 2}})
			template := a.group("g").Template
			equal(t, template.Capacity, test.capacity)
			equal(t, []string{template.Labels["node.kubernetes.io/instance-type"], template.Labels["kubernetes.io/arch"]}, []string{test.instance, test.arch})
		})
	}
}

func TestTagsShapeTheTemplate(t *testing.T) {
	a := newAccount(t, awssim.Group{Name: "g", Zones: []string{"eu-west-1b", "eu-west-1c"}, Tags: map[string]string{
		templateTags + "label/example.com/tier":                            "batch",
		templateTags + "taint/dedicated":                                   "batch:noschedule ",
		templateTags + "taint/example.com/bare":                            ":NoExecute",
		templateTags + "resources/ephemeral-storage":                       "100Gi",
		templateTags + "resources/memory":                                  "7Gi",
		templateTags + "autoscaling-options/scaledownunneededtime":         "20m",
		templateTags + "autoscaling-options/scaleDownUtilizationThreshold": "0.3",
	}})
	group := a.group("g")
	equal(t, group.Template, &sdk.Template{
		Capacity: map[string]string{"cpu": "2", "memory": "7Gi", "ephemeral-storage": "100Gi"},
		Labels: map[string]string{
			"example.com/tier": "batch", "kubernetes.io/arch": "amd64", "node.kubernetes.io/instance-type": "m5.large",
			"topology.kubernetes.io/region": "eu-west-1", "topology.kubernetes.io/zone": "eu-west-1b", "topology.ebs.csi.aws.com/zone": "eu-west-1b",
		},
		Taints: []sdk.Taint{{Key: "dedicated", Value: "batch", Effect: "NoSchedule"}, {Key: "example.com/bare", Effect: "NoExecute"}},
	})
	equal(t, group.Options, &sdk.Options{ScaleDownUnneededTime: "20m", ScaleDownUtilizationThreshold: new(0.3)})
	equal(t, group.Warnings, nil)
}

func TestABadTagIsNamed(t *testing.T) {
	for key, value := range map[string]string{
		"taint/a": "b", "labels/a": "b", "label/": "b", "autoscaling-options/scaledownunneededtime": "10", "autoscaling-options/typo": "1",
		"resources/cpu": "", "resources/memory": " ", "resources/ephemeral-storage": "",
		"label/tier": "night:NoSchedule", "label/no spaces": "b", "taint/a=b": "c:NoSchedule", "taint/b": "c d:NoSchedule", "taint/c": "d:Never",
		"resources/pods": "many", "resources/a b": "1", "autoscaling-options/MaxNodeProvisionTime": "30s",
	} {
		group := newAccount(t, awssim.Group{Name: "g", Tags: map[string]string{templateTags + key: value}}).group("g")
		mentions(t, group.Warnings, templateTags+key)
		equal(t, []any{group.Options == nil, len(group.Template.Taints), len(group.Template.Labels)}, []any{true, 0, 5})
		equal(t, group.Template.Capacity, map[string]string{"cpu": "2", "memory": "8192Mi"})
	}
}

func TestEphemeralStorageIsThatOfThePodsVolume(t *testing.T) {
	type volumes = map[string]int
	for name, test := range map[string]struct {
		image                 string
		volumes               volumes
		tag                   string
		capacity, allocatable string
	}{
		"the image's":          {"ami-linux", volumes{"/dev/xvdb": 500}, "", "20Gi", "17408Mi"},
		"the template's":       {"ami-linux", volumes{"/dev/xvda": 100}, "", "100Gi", "91136Mi"},
		"Bottlerocket's data":  {"ami-rocket", volumes{"/dev/xvda": 4, "/dev/xvdb": 50}, "", "50Gi", "45056Mi"},
		"an image that's gone": {"ami-gone", volumes{"/dev/xvda": 100}, "", "100Gi", "91136Mi"},
		"either of two":        {"resolve:ssm:/image", volumes{"/dev/xvda": 4, "/dev/xvdb": 50}, "", "", ""},
		"a tag":                {"ami-linux", nil, "300G", "300G", ""},
	} {
		t.Run(name, func(t *testing.T) {
			group := awssim.Group{Name: "g", LaunchTemplate: "lt", Overrides: []awssim.Override{{InstanceType: "m5.xlarge"}}, Tags: map[string]string{}}
			if test.tag != "" {
				group.Tags[templateTags+"resources/"+storage] = test.tag
			}
			a := newAccount(t, group)
			a.AddImage(awssim.Image{ID: "ami-linux", Volumes: volumes{"/dev/xvda": 20}})
			a.AddImage(awssim.Image{ID: "ami-rocket", Name: "bottlerocket-aws-k8s-1.34", Volumes: volumes{"/dev/xvda": 2, "/dev/xvdb": 20}})
			a.AddLaunchTemplate(awssim.LaunchTemplate{Name: "lt", Versions: []string{""}, Image: test.image, Volumes: test.volumes})
			listed := a.group("g")
			equal(t, []any{listed.Template.Capacity[storage], listed.Template.Allocatable[storage], len(listed.Warnings)}, []any{test.capacity, test.allocatable, 0})
		})
	}
}

func TestAWindowsImageGivesAWindowsTemplate(t *testing.T) {
	a := newAccount(t, awssim.Group{Name: "g", LaunchTemplate: "lt"})
	a.AddImage(awssim.Image{ID: "ami-1", Platform: "windows"})
	a.AddLaunchTemplate(awssim.LaunchTemplate{Name: "lt", Versions: []string{"m5.large"}, Image: "ami-1"})
	equal(t, a.group("g").Template.Labels[osLabel], "windows")
}

func TestAnEmptyGroupWithoutATemplateCannotGrow(t *testing.T) {
	unknown := []awssim.Override{{InstanceType: "z9.gone"}}
	a := newAccount(t,
		awssim.Group{Name: "retired", Overrides: unknown},
		awssim.Group{Name: "lost", LaunchTemplate: "deleted"},
		awssim.Group{Name: "tagged", Overrides: unknown, Tags: map[string]string{templateTags + "resources/cpu": "2", templateTags + "resources/memory": "4Gi"}},
		awssim.Group{Name: "good"})
	mentions(t, a.group("retired").CannotGrow, "z9.gone")
	mentions(t, a.group("lost").CannotGrow, "deleted")
	equal(t, a.group("tagged").Template.Capacity, map[string]string{"cpu": "2", "memory": "4Gi"})
	equal(t, a.group("good").CannotGrow, nil)
}

func TestTheLastHardwareServesThroughAnOutageOfEC2(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, down, refused := newAccount(t, awssim.Group{Name: "g"}), false, 0
		a.ctx = sdktest.Context(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if down && r.Host == ec2.name {
				refused++
				panic(http.ErrAbortHandler)
			}
			a.Unsigned().ServeHTTP(w, r)
		}))
		before := a.group("g")
		down = true
		time.Sleep(time.Hour)
		equal(t, []sdk.Group{a.group("g"), a.group("g")}, []sdk.Group{before, before})
		equal(t, refused, 1)
	})
}

func TestAnActionThatKeepsFailingCostsNoOther(t *testing.T) {
	a := attributeBased(t, "x86_64", awssim.Requirements{VCPUs: 2})
	a.add(awssim.Group{Name: "plain"})
	a.ctx = sdktest.Context(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("Action") == "GetInstanceTypesFromInstanceRequirements" {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		r.Body = io.NopCloser(strings.NewReader(r.PostForm.Encode()))
		a.Unsigned().ServeHTTP(w, r)
	}))
	mentions(t, a.group("g").Warnings, "HTTP 500")
	equal(t, a.group("plain").Template.Capacity, map[string]string{"cpu": "2", "memory": "8192Mi"})
}
