package awssim

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

type instanceTypeXML struct {
	Name          string   `xml:"instanceType"`
	Architectures []string `xml:"processorInfo>supportedArchitectures>item"`
	VCPUs         int      `xml:"vCpuInfo>defaultVCpus"`
	MemoryMiB     int      `xml:"memoryInfo>sizeInMiB"`
	GPUs          []gpuXML `xml:"gpuInfo>gpus>item"`
}

type gpuXML struct {
	Manufacturer string `xml:"manufacturer"`
	Count        int    `xml:"count"`
	MemoryMiB    int    `xml:"memoryInfo>sizeInMiB"`
}

var instanceTypes = []instanceTypeXML{
	{"t2.small", []string{"i386", "x86_64"}, 1, 2048, nil},
	{"m5.large", []string{"x86_64"}, 2, 8192, nil},
	{"m5.xlarge", []string{"x86_64"}, 4, 16384, nil},
	{"m6g.large", []string{"arm64"}, 2, 8192, nil},
	{"g4dn.12xlarge", []string{"x86_64"}, 48, 196608, []gpuXML{{"NVIDIA", 4, 16384}}},
	{"g4ad.xlarge", []string{"x86_64"}, 4, 16384, []gpuXML{{"AMD", 1, 8192}}},
}

func (c *Cloud) describeInstanceTypes(form url.Values) (any, *failure) {
	names := list(form, "InstanceType")
	types := slices.DeleteFunc(slices.Clone(instanceTypes), func(t instanceTypeXML) bool {
		return names != nil && !slices.Contains(names, t.Name)
	})
	if len(types) < len(names) {
		return nil, invalid("InvalidInstanceType", "The following supplied instance types do not exist: %v", names)
	}
	types, next, fault := page(c, types, form, "MaxResults", 100, 100)
	return struct {
		Types []instanceTypeXML `xml:"instanceTypeSet>item"`
		Next  string            `xml:"nextToken,omitempty"`
	}{types, next}, fault
}

func (c *Cloud) matchInstanceTypes(form url.Values) (any, *failure) {
	const needs = "InstanceRequirements."
	vCPUs, vCPUErr := strconv.Atoi(form.Get(needs + "VCpuCount.Min"))
	memory, memoryErr := strconv.Atoi(form.Get(needs + "MemoryMiB.Min"))
	architectures := list(form, "ArchitectureType")
	if vCPUErr != nil || memoryErr != nil || architectures == nil || list(form, "VirtualizationType") == nil {
		return nil, invalid("MissingParameter", "The request needs architectures, virtualization types, and least vCPUs and memory")
	}
	gpus, _ := strconv.Atoi(form.Get(needs + "AcceleratorCount.Min")) // It is optional.
	type match struct {
		Name string `xml:"instanceType"`
	}
	var matches []match
	for _, t := range instanceTypes {
		runs := slices.ContainsFunc(t.Architectures, func(name string) bool { return slices.Contains(architectures, name) })
		accelerated := gpus == 0 || slices.ContainsFunc(t.GPUs, func(gpu gpuXML) bool {
			return gpu.Count >= gpus && slices.Contains(list(form, needs+"AcceleratorManufacturer"), strings.ToLower(gpu.Manufacturer))
		})
		if runs && accelerated && t.VCPUs >= vCPUs && t.MemoryMiB >= memory && !slices.Contains(list(form, needs+"ExcludedInstanceType"), t.Name) {
			matches = append(matches, match{t.Name})
		}
	}
	matches, next, fault := page(c, matches, form, "MaxResults", 1000, 1000)
	return struct {
		Types []match `xml:"instanceTypeSet>item"`
		Next  string  `xml:"nextToken,omitempty"`
	}{matches, next}, fault
}

func (t LaunchTemplate) number(version string) int {
	switch version {
	case "", "$Default":
		return 1
	case "$Latest":
		return len(t.Versions)
	}
	number, _ := strconv.Atoi(version) // Anything else is version 0, which never exists.
	return number
}

func (t LaunchTemplate) version(version string) (instanceType string, ok bool) {
	number := t.number(version)
	if number < 1 || number > len(t.Versions) {
		return "", false
	}
	return t.Versions[number-1], true
}

func (c *Cloud) describeLaunchTemplateVersions(form url.Values) (any, *failure) {
	if form.Has("LaunchTemplateId") == form.Has("LaunchTemplateName") {
		return nil, invalid("InvalidParameterCombination", "Specify either a launch template ID or a name")
	}
	name := cmp.Or(form.Get("LaunchTemplateName"), strings.TrimPrefix(form.Get("LaunchTemplateId"), templateIDPrefix))
	template, ok := c.launchTemplates[name]
	if !ok {
		return nil, invalid("InvalidLaunchTemplateId.NotFound", "The specified launch template, %s, does not exist.", name)
	}
	type requirements struct {
		VCPUs         int      `xml:"vCpuCount>min"`
		MemoryMiB     int      `xml:"memoryMiB>min"`
		Accelerators  int      `xml:"acceleratorCount>min"`
		Manufacturers []string `xml:"acceleratorManufacturerSet>item"`
		Excluded      []string `xml:"excludedInstanceTypeSet>item"`
	}
	type version struct {
		Name         string        `xml:"launchTemplateName"`
		Number       int           `xml:"versionNumber"`
		InstanceType string        `xml:"launchTemplateData>instanceType,omitempty"`
		Requirements *requirements `xml:"launchTemplateData>instanceRequirements,omitempty"`
		Image        string        `xml:"launchTemplateData>imageId,omitempty"`
		Volumes      []volumeXML   `xml:"launchTemplateData>blockDeviceMappingSet>item"`
	}
	var result struct {
		Versions []version `xml:"launchTemplateVersionSet>item"`
	}
	for _, wanted := range list(form, "LaunchTemplateVersion") {
		instanceType, ok := template.version(wanted)
		if !ok {
			return nil, invalid("InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s", wanted)
		}
		entry := version{Name: name, Number: template.number(wanted), InstanceType: instanceType, Image: template.Image, Volumes: volumesXML(template.Volumes)}
		if r := template.Requirements; r != nil {
			entry.Requirements = &requirements{r.VCPUs, r.MemoryMiB, r.NvidiaGPUs, r.manufacturers(), r.ExcludedTypes}
		}
		result.Versions = append(result.Versions, entry)
	}
	return result, nil
}

func (c *Cloud) describeInstances(form url.Values) (any, *failure) {
	ids := list(form, "Filter.1.Value")
	if form.Get("Filter.1.Name") != "instance-id" || len(ids) > 200 {
		return nil, invalid("InvalidParameterValue", "The simulator needs one instance-id filter of at most 200 values")
	}
	type instance struct {
		ID             string `xml:"instanceId"`
		PrivateDNSName string `xml:"privateDnsName"`
	}
	type reservation struct {
		Instances []instance `xml:"instancesSet>item"`
	}
	var reservations []reservation
	for _, i := range c.instances {
		if slices.Contains(ids, i.ID) {
			reservations = append(reservations, reservation{[]instance{{i.ID, i.PrivateDNSName}}})
		}
	}
	reservations, next, fault := page(c, reservations, form, "MaxResults", 1000, 1000)
	return struct {
		Reservations []reservation `xml:"reservationSet>item"`
		Next         string        `xml:"nextToken,omitempty"`
	}{reservations, next}, fault
}
