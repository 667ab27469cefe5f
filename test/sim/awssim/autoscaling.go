package awssim

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

type groupXML struct {
	AutoScalingGroupName             string
	AutoScalingGroupARN              string
	MinSize                          int
	MaxSize                          int
	DesiredCapacity                  int
	DesiredCapacityType              string       `xml:",omitempty"`
	AvailabilityZones                []string     `xml:"AvailabilityZones>member"`
	Instances                        []memberXML  `xml:"Instances>member"`
	LaunchConfigurationName          string       `xml:",omitempty"`
	LaunchTemplate                   *templateXML `xml:",omitempty"`
	MixedInstancesPolicy             *policyXML   `xml:"MixedInstancesPolicy>LaunchTemplate,omitempty"`
	NewInstancesProtectedFromScaleIn bool
	Operator                         *operatorXML `xml:",omitempty"`
	SuspendedProcesses               []processXML `xml:"SuspendedProcesses>member"`
	Tags                             []tagXML     `xml:"Tags>member"`
}

type (
	operatorXML struct{ Principal string }
	processXML  struct{ ProcessName string }
	tagXML      struct{ ResourceType, Key, Value string }
	templateXML struct {
		LaunchTemplateID   string `xml:"LaunchTemplateId"`
		LaunchTemplateName string
		Version            string `xml:",omitempty"`
	}
	memberXML struct {
		InstanceID           string `xml:"InstanceId"`
		InstanceType         string
		AvailabilityZone     string
		LifecycleState       string
		HealthStatus         string
		LaunchTemplate       *templateXML `xml:",omitempty"`
		ProtectedFromScaleIn bool
	}
	policyXML struct {
		LaunchTemplateSpecification *templateXML
		Overrides                   []overrideXML `xml:"Overrides>member"`
	}
	overrideXML struct {
		InstanceType                string           `xml:",omitempty"`
		WeightedCapacity            string           `xml:",omitempty"`
		LaunchTemplateSpecification *templateXML     `xml:",omitempty"`
		InstanceRequirements        *requirementsXML `xml:",omitempty"`
	}
	requirementsXML struct {
		VCPUs         int      `xml:"VCpuCount>Min"`
		MemoryMiB     int      `xml:"MemoryMiB>Min"`
		Accelerators  int      `xml:"AcceleratorCount>Min"`
		Manufacturers []string `xml:"AcceleratorManufacturers>member"`
		Excluded      []string `xml:"ExcludedInstanceTypes>member"`
	}
	activity struct {
		ID          string `xml:"ActivityId"`
		Group       string `xml:"AutoScalingGroupName"`
		Description string
		StartTime   time.Time
		StatusCode  string
		Message     string `xml:"StatusMessage,omitempty"`

		launched *Instance
	}
)

const templateIDPrefix = "lt-"

func templateRef(name, version string) *templateXML {
	if name == "" {
		return nil
	}
	return &templateXML{LaunchTemplateID: templateIDPrefix + name, LaunchTemplateName: name, Version: version}
}

func (r *Requirements) manufacturers() []string {
	if r.NvidiaGPUs == 0 {
		return nil
	}
	return []string{"nvidia"}
}

func (c *Cloud) describeGroups(form url.Values) (any, *failure) {
	names := list(form, "AutoScalingGroupNames.member")
	most, err := strconv.Atoi(form.Get("MaxRecords"))
	if err != nil {
		most = 50
	}
	if len(names) > most {
		return nil, invalid("ValidationError", "The number of group names that may be passed in is limited to %d", most)
	}
	var groups []groupXML
	for _, group := range c.groups {
		matches, fault := group.matches(form)
		if fault != nil {
			return nil, fault
		}
		if matches && (names == nil || slices.Contains(names, group.Name)) {
			groups = append(groups, c.read(group))
		}
	}
	groups, next, fault := page(c, groups, form, "MaxRecords", 50, 100)
	return struct {
		Groups    []groupXML `xml:"AutoScalingGroups>member"`
		NextToken string     `xml:",omitempty"`
	}{groups, next}, fault
}

// matches wants every filter to hold, each for one of its values.
func (g *Group) matches(form url.Values) (bool, *failure) {
	for n := 1; ; n++ {
		filter := fmt.Sprintf("Filters.member.%d.", n)
		name, values := form.Get(filter+"Name"), list(form, filter+"Values.member")
		key, byValue := strings.CutPrefix(name, "tag:")
		switch {
		case name == "":
			return true, nil
		case !byValue && name != "tag-key":
			return false, invalid("ValidationError", "Filter type %s is not correct", name)
		}
		if !slices.ContainsFunc(values, func(value string) bool {
			if byValue {
				return g.Tags[key] == value
			}
			_, tagged := g.Tags[value]
			return tagged
		}) {
			return false, nil
		}
	}
}

// read is the group as DescribeAutoScalingGroups has it, which may be the past.
func (c *Cloud) read(group *Group) groupXML {
	if past, ok := c.stale[group.Name]; ok {
		return past
	}
	return c.groupXML(group)
}

func (c *Cloud) groupXML(group *Group) groupXML {
	out := groupXML{
		AutoScalingGroupName:             group.Name,
		AutoScalingGroupARN:              fmt.Sprintf("arn:aws:autoscaling:%s:123456789012:autoScalingGroup:0:autoScalingGroupName/%s", c.region, group.Name),
		MinSize:                          group.Min,
		MaxSize:                          group.Max,
		DesiredCapacity:                  group.Desired,
		DesiredCapacityType:              group.CapacityType,
		AvailabilityZones:                group.Zones,
		LaunchConfigurationName:          group.LaunchConfiguration,
		LaunchTemplate:                   templateRef(group.LaunchTemplate, group.TemplateVersion),
		NewInstancesProtectedFromScaleIn: group.ProtectNewInstances,
	}
	if group.Operator != "" {
		out.Operator = &operatorXML{group.Operator}
	}
	for _, i := range c.shownInstances() {
		if i.Group == group.Name {
			out.Instances = append(out.Instances, memberXML{i.ID, i.Type, i.Zone, i.State, "Healthy", templateRef(i.template, strconv.Itoa(i.templateVersion)), i.Protected})
		}
	}
	if group.Overrides != nil {
		out.MixedInstancesPolicy, out.LaunchTemplate = &policyXML{LaunchTemplateSpecification: out.LaunchTemplate}, nil
	}
	for _, override := range group.Overrides {
		entry := overrideXML{override.InstanceType, override.Weight, templateRef(override.LaunchTemplate, ""), nil}
		if r := override.Requirements; r != nil {
			entry.InstanceRequirements = &requirementsXML{r.VCPUs, r.MemoryMiB, r.NvidiaGPUs, r.manufacturers(), r.ExcludedTypes}
		}
		out.MixedInstancesPolicy.Overrides = append(out.MixedInstancesPolicy.Overrides, entry)
	}
	for _, process := range group.Suspended {
		out.SuspendedProcesses = append(out.SuspendedProcesses, processXML{process})
	}
	for _, key := range slices.Sorted(maps.Keys(group.Tags)) {
		out.Tags = append(out.Tags, tagXML{"auto-scaling-group", key, group.Tags[key]})
	}
	return out
}

func (c *Cloud) shownInstances() (shown []Instance) {
	for _, id := range slices.Sorted(maps.Keys(c.lagging)) {
		shown = append(shown, c.lagging[id])
	}
	for _, instance := range c.instances {
		if _, lags := c.lagging[instance.ID]; !lags {
			shown = append(shown, *instance)
		}
	}
	return shown
}

func (c *Cloud) describeLaunchConfigurations(form url.Values) (any, *failure) {
	type configuration struct{ LaunchConfigurationName, InstanceType string }
	var result struct {
		Found []configuration `xml:"LaunchConfigurations>member"`
	}
	for _, name := range list(form, "LaunchConfigurationNames.member") {
		if instanceType, ok := c.launchConfigurations[name]; ok {
			result.Found = append(result.Found, configuration{name, instanceType})
		}
	}
	return result, nil
}

// describeActivities puts those in progress first, whatever their age.
func (c *Cloud) describeActivities(form url.Values) (any, *failure) {
	var inProgress, ended []activity
	for _, entry := range c.activities[form.Get("AutoScalingGroupName")] {
		if entry.launched != nil && strings.HasPrefix(entry.launched.State, Pending) {
			entry.StatusCode = "PreInService"
			inProgress = append(inProgress, entry)
		} else {
			ended = append(ended, entry)
		}
	}
	activities, next, fault := page(c, append(inProgress, ended...), form, "MaxRecords", 100, 100)
	return struct {
		Activities []activity `xml:"Activities>member"`
		NextToken  string     `xml:",omitempty"`
	}{activities, next}, fault
}

func (c *Cloud) setDesiredCapacity(form url.Values) (any, *failure) {
	group := c.group(form.Get("AutoScalingGroupName"))
	desired, err := strconv.Atoi(form.Get("DesiredCapacity"))
	switch {
	case group == nil:
		return nil, invalid("ValidationError", "AutoScalingGroup name not found - null")
	case group.Operator != "":
		return nil, invalid("ValidationError", "The group is managed by %s", group.Operator)
	case err != nil || desired < group.Min || desired > group.Max:
		return nil, invalid("ValidationError", "New SetDesiredCapacity value %s is outside the bounds %d to %d of the AutoScalingGroup.", form.Get("DesiredCapacity"), group.Min, group.Max)
	}
	group.Desired = desired
	c.changed(group)
	return struct{}{}, nil
}

// terminateInstance takes the worst case for an instance that is already terminating: it decrements again.
func (c *Cloud) terminateInstance(form url.Values) (any, *failure) {
	instance := c.instance(form.Get("InstanceId"))
	if instance == nil {
		return nil, invalid("ValidationError", "Instance Id not found - No managed instance found for instance ID: %s", form.Get("InstanceId"))
	}
	group := c.group(instance.Group)
	decrement, err := strconv.ParseBool(form.Get("ShouldDecrementDesiredCapacity"))
	switch {
	case err != nil:
		return nil, invalid("ValidationError", "ShouldDecrementDesiredCapacity must not be null")
	case decrement && group.Desired <= group.Min:
		return nil, invalid("ValidationError", "Currently, desiredSize equals minSize (%d). Terminating instance without replacement will violate group's min size constraint.", group.Min)
	case decrement:
		group.Desired--
	}
	result := struct{ Activity activity }{c.terminate(instance, false)}
	c.changed(group)
	return result, nil
}
