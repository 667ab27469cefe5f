package main

import (
	"testing"

	"github.com/motley/motley/test/sim/awssim"
)

// attributeBased has the same requirements in an override, for the group g, and in a launch template, for the group h.
func attributeBased(t *testing.T, architecture string, needs awssim.Requirements) *account {
	a := newAccount(t,
		awssim.Group{Name: "g", LaunchTemplate: "typed", Overrides: []awssim.Override{{Requirements: &needs}}},
		awssim.Group{Name: "h", LaunchTemplate: "untyped"})
	a.AddImage(awssim.Image{ID: "ami-1", Architecture: architecture})
	a.AddLaunchTemplate(awssim.LaunchTemplate{Name: "typed", Versions: []string{"g4ad.xlarge"}, Image: "ami-1"})
	a.AddLaunchTemplate(awssim.LaunchTemplate{Name: "untyped", Versions: []string{""}, Image: "ami-1", Requirements: &needs})
	return a
}

func TestAnAttributeBasedTemplateHasWhatEveryMatchHas(t *testing.T) {
	for name, test := range map[string]struct {
		architecture string
		needs        awssim.Requirements
		want         []string
	}{
		"an arm64 image":   {"arm64", awssim.Requirements{VCPUs: 2, MemoryMiB: 4096}, []string{"2", "4096Mi", "arm64"}},
		"no least memory":  {"x86_64", awssim.Requirements{VCPUs: 4}, []string{"4", "16384Mi", "amd64"}},
		"no least at all":  {"arm64", awssim.Requirements{}, []string{"2", "8192Mi", "arm64"}},
		"an excluded type": {"x86_64", awssim.Requirements{ExcludedTypes: []string{"t2.small"}}, []string{"2", "8192Mi", "amd64"}},
	} {
		t.Run(name, func(t *testing.T) {
			a := attributeBased(t, test.architecture, test.needs)
			a.SetPageSize(2)
			for _, group := range a.list().Groups {
				capacity := group.Template.Capacity
				equal(t, []string{capacity["cpu"], capacity["memory"], group.Template.Labels["kubernetes.io/arch"]}, test.want)
				equal(t, []int{len(capacity), len(group.Warnings)}, []int{2, 0})
			}
		})
	}
}

func TestAnAttributeBasedGroupGrowsWithoutItsOptionalPermissions(t *testing.T) {
	for _, action := range []string{"GetInstanceTypesFromInstanceRequirements", "DescribeInstanceTypes", "DescribeImages"} {
		a := attributeBased(t, "x86_64", awssim.Requirements{VCPUs: 2})
		a.SetDenied(action, true)
		group := a.group("g")
		mentions(t, group.Warnings, "Allow ec2:"+action)
		equal(t, []any{group.CannotGrow == nil, group.Template.Capacity["cpu"]}, []any{true, "2"})
	}
}

// The keys are those that the AWS SDK sends for the same requirements.
func TestRequirementsAreSpelledAsARequest(t *testing.T) {
	for _, reply := range []string{
		`<o><InstanceRequirements><VCpuCount><Min>0</Min></VCpuCount><BareMetal>excluded</BareMetal><AcceleratorTypes/>
			<CpuManufacturers><member>amd</member><member>intel</member></CpuManufacturers>
			<BaselinePerformanceFactors><Cpu><Reference><item><InstanceFamily>c6i</InstanceFamily></item></Reference></Cpu></BaselinePerformanceFactors></InstanceRequirements></o>`,
		`<o><instanceRequirements><vCpuCount><min>0</min></vCpuCount><bareMetal>excluded</bareMetal><acceleratorTypeSet> </acceleratorTypeSet>
			<cpuManufacturerSet><item>amd</item><item>intel</item></cpuManufacturerSet>
			<baselinePerformanceFactors><cpu><referenceSet><item><instanceFamily>c6i</instanceFamily></item></referenceSet></cpu></baselinePerformanceFactors></instanceRequirements></o>`,
	} {
		root, err := parseXML(reply)
		equal(t, err, nil)
		equal(t, readRequirements(root), requirements{
			"InstanceRequirements.VCpuCount.Min": "0", "InstanceRequirements.BareMetal": "excluded",
			"InstanceRequirements.CpuManufacturer.1": "amd", "InstanceRequirements.CpuManufacturer.2": "intel",
			"InstanceRequirements.BaselinePerformanceFactors.Cpu.Reference.1.InstanceFamily": "c6i",
		})
	}
}
