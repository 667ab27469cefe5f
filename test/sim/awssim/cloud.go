// Package awssim simulates one AWS region: EC2 Auto Scaling, the EC2 calls that describe
// instances, EKS's managed node groups, and the two services that hand credentials to pods.
package awssim

import (
	"slices"
	"sync"
	"time"
)

// Group is an Auto Scaling group. It launches from one of LaunchConfiguration and LaunchTemplate;
// with Overrides it has a mixed instances policy.
type Group struct {
	Name                string
	Min, Max, Desired   int
	Zones               []string
	Tags                map[string]string
	LaunchConfiguration string
	LaunchTemplate      string
	TemplateVersion     string
	Overrides           []Override
	CapacityType        string
	ProtectNewInstances bool
	Suspended           []string
	// Operator is the service that alone may change the group.
	Operator string
	// LaunchError, while set, fails every launch with this message.
	LaunchError string
}

// Override is an entry of a mixed instances policy.
type Override struct {
	InstanceType   string
	Weight         string
	LaunchTemplate string
	Requirements   *Requirements
}

// Requirements selects instance types by their least resources.
type Requirements struct {
	VCPUs, MemoryMiB, NvidiaGPUs int
	ExcludedTypes                []string
}

// LaunchTemplate has one instance type for each version, from version 1, which is the default.
type LaunchTemplate struct {
	Name         string
	Versions     []string
	Requirements *Requirements
	Image        string
	// Volumes holds GiB by device name.
	Volumes map[string]int
}

// Instance is a member of a group.
type Instance struct {
	ID, Group, Zone, Type, PrivateDNSName string
	// State is the lifecycle state, such as Pending or InService.
	State     string
	Protected bool

	// replaced is set while a surge runs its successor beside it.
	replaced bool
	// template and templateVersion are what it was launched from.
	template        string
	templateVersion int
}

// ProviderID is how the AWS cloud controller spells the instance.
func (i Instance) ProviderID() string { return "aws:///" + i.Zone + "/" + i.ID }

// Termination records the end of an instance.
type Termination struct {
	ID string
	// ScaleIn is set when the group chose the instance, rather than a caller.
	ScaleIn bool
}

// The lifecycle states that the simulator moves instances through.
const (
	Pending     = "Pending"
	InService   = "InService"
	Standby     = "Standby"
	Terminating = "Terminating"
)

// Cloud is the region. It is an [http.Handler].
type Cloud struct {
	region string
	now    func() time.Time

	mu                   sync.Mutex
	groups               []*Group
	instances            []*Instance
	activities           map[string][]activity
	launchTemplates      map[string]LaunchTemplate
	launchConfigurations map[string]string
	images               map[string]Image
	nodeGroups           map[string]NodeGroup
	terminations         []Termination
	serial               int
	manual               bool
	faults
	identities
}

// New returns an empty region. Signatures must be dated within 15 minutes of now.
func New(region string, now func() time.Time) *Cloud {
	return &Cloud{
		region:               region,
		now:                  now,
		activities:           map[string][]activity{},
		launchTemplates:      map[string]LaunchTemplate{},
		launchConfigurations: map[string]string{},
		images:               map[string]Image{},
		nodeGroups:           map[string]NodeGroup{},
		faults:               faults{pageSize: 100, denied: map[string]bool{}, before: map[string]func(){}, lose: map[string]bool{}, throttled: map[string]int{}},
		identities:           identities{keys: map[string]key{AccessKeyID: {secret: SecretAccessKey, source: "static"}}},
	}
}

func (c *Cloud) locked(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// AddLaunchTemplate adds or replaces a launch template.
func (c *Cloud) AddLaunchTemplate(template LaunchTemplate) {
	c.locked(func() { c.launchTemplates[template.Name] = template })
}

// AddLaunchConfiguration adds a launch configuration.
func (c *Cloud) AddLaunchConfiguration(name, instanceType string) {
	c.locked(func() { c.launchConfigurations[name] = instanceType })
}

// AddGroup adds a group and fills it. By default it launches m5.large in the region's first zone.
func (c *Cloud) AddGroup(group Group) {
	if group.Zones == nil {
		group.Zones = []string{c.region + "a"}
	}
	if group.LaunchConfiguration == "" && group.LaunchTemplate == "" {
		group.LaunchTemplate = group.Name
		c.AddLaunchTemplate(LaunchTemplate{Name: group.Name, Versions: []string{"m5.large"}})
	}
	c.locked(func() {
		c.groups = append(c.groups, &group)
		c.settle(&group)
	})
}

// UpdateGroup changes a group as its owner would.
func (c *Cloud) UpdateGroup(name string, change func(*Group)) {
	c.locked(func() {
		change(c.group(name))
		c.changed(c.group(name))
	})
}

// UpdateInstance changes an instance, without its group reacting.
func (c *Cloud) UpdateInstance(id string, change func(*Instance)) {
	c.locked(func() { change(c.instance(id)) })
}

// Desired returns a group's desired capacity.
func (c *Cloud) Desired(name string) (desired int) {
	c.locked(func() { desired = c.group(name).Desired })
	return desired
}

// Instances returns the instances of the named groups, or of all, oldest first.
func (c *Cloud) Instances(groups ...string) (found []Instance) {
	c.locked(func() {
		for _, instance := range c.instances {
			if len(groups) == 0 || slices.Contains(groups, instance.Group) {
				found = append(found, *instance)
			}
		}
	})
	return found
}

// Terminations returns every termination so far.
func (c *Cloud) Terminations() (all []Termination) {
	c.locked(func() { all = slices.Clone(c.terminations) })
	return all
}

// SetManual stops groups from reacting to a change at once: they then move only at Step.
func (c *Cloud) SetManual(manual bool) { c.locked(func() { c.manual = manual }) }

// Step moves every group on by one state: terminating instances go, pending ones
// enter service, and the group launches or terminates to reach its desired capacity.
func (c *Cloud) Step() {
	c.locked(func() {
		for _, group := range c.groups {
			c.finishTransitions(group)
			c.scale(group)
		}
	})
}

// Launch puts n instances into service, as launches that had been failing and now work.
func (c *Cloud) Launch(group string, n int) {
	c.locked(func() {
		for range n {
			c.launch(c.group(group)).State = InService
		}
	})
}

// Surge launches successors for a group's n oldest instances, as capacity rebalancing and an
// instance refresh do. The desired capacity stays, and the old instances run on until EndSurge.
func (c *Cloud) Surge(group string, n int) {
	c.locked(func() {
		for _, old := range c.members(c.group(group))[:n] {
			old.replaced = true
			c.launch(c.group(group)).State = InService
		}
	})
}

// EndSurge terminates the instances that Surge replaced.
func (c *Cloud) EndSurge(group string) {
	c.locked(func() {
		for _, instance := range c.instances {
			if instance.Group == group && instance.replaced && instance.State != Terminating {
				c.terminate(instance, false)
			}
		}
		c.changed(c.group(group))
	})
}

// Warm launches an instance into a group's warm pool, which shows only among the activities. With a message, the launch fails.
func (c *Cloud) Warm(group, message string) {
	const description = "Launching a new EC2 instance into warm pool"
	c.locked(func() {
		if message == "" {
			c.record(c.group(group), "Successful", description+": i-0fffffff", "")
			return
		}
		c.record(c.group(group), "Failed", description+".  Status Reason: "+message, message)
	})
}

func (c *Cloud) group(name string) *Group {
	return find(c.groups, func(group *Group) bool { return group.Name == name })
}

func (c *Cloud) instance(id string) *Instance {
	return find(c.instances, func(instance *Instance) bool { return instance.ID == id })
}

func find[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}
