package awssim

import (
	"fmt"
	"hash/crc32"
	"slices"
	"time"
)

func (c *Cloud) changed(group *Group) {
	if !c.manual {
		c.settle(group)
	}
}

func (c *Cloud) settle(group *Group) {
	c.scale(group)
	c.finishTransitions(group)
}

func (c *Cloud) finishTransitions(group *Group) {
	c.instances = slices.DeleteFunc(c.instances, func(i *Instance) bool { return i.Group == group.Name && i.State == Terminating })
	for _, instance := range c.instances {
		if instance.Group == group.Name && instance.State == Pending {
			instance.State = InService
		}
	}
}

// members are the instances that count towards the desired capacity.
func (c *Cloud) members(group *Group) []*Instance {
	return slices.DeleteFunc(slices.Clone(c.instances), func(i *Instance) bool {
		return i.Group != group.Name || i.State == Terminating || i.State == Standby || i.replaced
	})
}

func (c *Cloud) scale(group *Group) {
	members := c.members(group)
	surplus := len(members) - group.Desired
	switch {
	case surplus > 0 && slices.Contains(group.Suspended, "Terminate"):
	case surplus > 0:
		c.scaleIn(group, members, surplus)
	case surplus == 0 || slices.Contains(group.Suspended, "Launch"):
	case group.LaunchError != "":
		c.record(group, "Failed", "Launching a new EC2 instance.  Status Reason: "+group.LaunchError, group.LaunchError)
	default:
		for range -surplus {
			c.launch(group)
		}
	}
}

// scaleIn takes the oldest instances, which are the likeliest to be busy. Protection begins at InService.
func (c *Cloud) scaleIn(group *Group, members []*Instance, surplus int) {
	for _, instance := range members {
		if surplus > 0 && (!instance.Protected || instance.State == Pending) {
			c.terminate(instance, true)
			surplus--
		}
	}
	if surplus > 0 {
		const refusal = "Could not scale to desired capacity because all remaining instances are protected from scale-in."
		c.record(group, "Cancelled", refusal, refusal)
	}
}

func (c *Cloud) launch(group *Group) *Instance {
	c.serial++
	instance := &Instance{
		// The region keeps IDs apart between two simulators.
		ID:              fmt.Sprintf("i-0%08x%08x", crc32.ChecksumIEEE([]byte(c.region)), c.serial),
		Group:           group.Name,
		Zone:            group.Zones[len(c.instances)%len(group.Zones)],
		Type:            c.launchType(group),
		PrivateDNSName:  fmt.Sprintf("ip-10-0-%d-%d.%s.compute.internal", c.serial/256, c.serial%256, c.region),
		State:           Pending,
		Protected:       group.ProtectNewInstances,
		template:        group.LaunchTemplate,
		templateVersion: c.launchTemplates[group.LaunchTemplate].number(group.TemplateVersion),
	}
	c.instances = append(c.instances, instance)
	c.record(group, "Successful", "Launching a new EC2 instance: "+instance.ID, "")
	c.activities[group.Name][0].launched = instance
	return instance
}

func (c *Cloud) launchType(group *Group) string {
	if len(group.Overrides) > 0 && group.Overrides[0].InstanceType != "" {
		return group.Overrides[0].InstanceType
	}
	if group.LaunchConfiguration != "" {
		return c.launchConfigurations[group.LaunchConfiguration]
	}
	instanceType, _ := c.launchTemplates[group.LaunchTemplate].version(group.TemplateVersion)
	return instanceType
}

func (c *Cloud) terminate(instance *Instance, scaleIn bool) activity {
	if c.lagging != nil {
		c.lagging[instance.ID] = *instance
	}
	instance.State = Terminating
	c.terminations = append(c.terminations, Termination{ID: instance.ID, ScaleIn: scaleIn})
	return c.record(c.group(instance.Group), "Successful", "Terminating EC2 instance: "+instance.ID, "")
}

func (c *Cloud) record(group *Group, status, description, message string) activity {
	entry := activity{
		ID:          fmt.Sprintf("%s-%d", group.Name, len(c.activities[group.Name])),
		Group:       group.Name,
		Description: description,
		StartTime:   c.now().UTC().Truncate(time.Millisecond),
		StatusCode:  status,
		Message:     message,
	}
	c.activities[group.Name] = slices.Insert(c.activities[group.Name], 0, entry)
	return entry
}
