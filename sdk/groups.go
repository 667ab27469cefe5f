package sdk

import (
	"encoding/json"
	"fmt"
	"sort"
)

// GroupSettings is what every group in a manifest's config can say. Embed it in a struct to add the cloud's own keys.
type GroupSettings struct {
	Name    string `json:"name" required:"true" doc:"The group's name."`
	MinSize int    `json:"minSize" doc:"The fewest machines."`
	MaxSize int    `json:"maxSize" required:"true" doc:"The most machines."`

	CPU         Text            `json:"cpu" doc:"A Node's CPUs."`
	Memory      Text            `json:"memory" doc:"A Node's memory, such as 4Gi."`
	Capacity    map[string]Text `json:"capacity" doc:"A Node's other resources."`
	Allocatable map[string]Text `json:"allocatable" doc:"Resources of which pods get less."`
	Labels      map[string]Text `json:"labels" doc:"A Node's labels."`
	Taints      []Text          `json:"taints" doc:"A Node's taints, as KEY=VALUE:EFFECT or as objects."`

	HourlyPrice Text            `json:"hourlyPrice" doc:"The cost of one machine."`
	Options     map[string]Text `json:"options" doc:"Overrides of Cluster Autoscaler's flags."`
}

// Text is a setting that need not be quoted: 2 and "2" are the same. A value that is no string is kept as its JSON.
type Text string

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Text) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(t)) != nil {
		*t = Text(data)
	}
	return nil
}

func (s GroupSettings) standard() GroupSettings { return s }

// Group returns the group without its instances. The settings override hardware, which is what the cloud
// says of the group's machine type, and may be empty. Bounds that are no range freeze the group.
// Any other invalid entry is left out with a warning.
func (s GroupSettings) Group(hardware Template) Group {
	group := Group{Name: s.Name, MinSize: s.MinSize, MaxSize: s.MaxSize, Template: copyOf(hardware)}
	if s.MinSize < 0 || s.MaxSize < s.MinSize {
		group.MinSize, group.MaxSize = 0, 0
		group.Frozen = &Problem{Cause: fmt.Sprintf("minSize %d and maxSize %d are not a range", s.MinSize, s.MaxSize), Fix: "Correct them in the plugin's manifest."}
	}
	setEach(&group, "capacity", s.Capacity, Setter.Capacity)
	if s.CPU != "" {
		Set(&group, "cpu").Capacity("cpu", string(s.CPU))
	}
	if s.Memory != "" {
		Set(&group, "memory").Capacity("memory", string(s.Memory))
	}
	setEach(&group, "allocatable", s.Allocatable, Setter.Allocatable)
	setEach(&group, "labels", s.Labels, Setter.Label)
	for i, text := range s.Taints {
		set := Set(&group, fmt.Sprintf("taints[%d]", i))
		var taint struct{ Key, Value, Effect Text }
		if json.Unmarshal([]byte(text), &taint) == nil {
			set.Taint(Taint{Key: string(taint.Key), Value: string(taint.Value), Effect: string(taint.Effect)})
		} else {
			set.TaintText(string(text))
		}
	}
	if s.HourlyPrice != "" {
		Set(&group, "hourlyPrice").HourlyPrice(string(s.HourlyPrice))
	}
	setEach(&group, "options", s.Options, Setter.Option)

	DropIncompleteTemplate(&group)
	if group.Template == nil {
		group.Warnings = append(group.Warnings, Problem{Cause: "the group cannot grow from zero, because the size of its machines is unknown", Fix: "Give it a valid cpu and memory."})
	}
	return group
}

// copyOf lets several groups start from one machine type.
func copyOf(t Template) *Template {
	own := &Template{Taints: append([]Taint(nil), t.Taints...)}
	fill := func(to *map[string]string, from map[string]string) {
		for key, value := range from {
			put(to, key, value)
		}
	}
	fill(&own.Capacity, t.Capacity)
	fill(&own.Allocatable, t.Allocatable)
	fill(&own.Labels, t.Labels)
	return own
}

// setEach goes in order, because the host logs warnings whenever they change.
func setEach(group *Group, setting string, entries map[string]Text, set func(s Setter, key, value string)) {
	for _, key := range sortedKeys(entries) {
		set(Set(group, setting+"."+key), key, string(entries[key]))
	}
}

func sortedKeys[Value ~string](entries map[string]Value) []string {
	keys := make([]string, 0, len(entries))
	for key := range entries {
		keys = append(keys, key)
	}
	sort.Strings(keys)
	return keys
}

// Groups is a list of groups in a manifest's config. G is [GroupSettings], or a struct that embeds it.
type Groups[G interface{ standard() GroupSettings }] []G

// Validate is for Configure. It refuses groups that cannot be told apart by name.
func (groups Groups[G]) Validate() error {
	seen := map[string]bool{}
	for i, g := range groups {
		switch name := g.standard().Name; {
		case name == "":
			return Errorf(Misconfigured, "config: group %d has no name", i+1)
		case seen[name]:
			return Errorf(Misconfigured, "config: two groups have the name %q", name)
		default:
			seen[name] = true
		}
	}
	return nil
}

// Find returns the settings of the named group, or a Misconfigured error.
func (groups Groups[G]) Find(name string) (found G, err error) {
	for _, g := range groups {
		if g.standard().Name == name {
			return g, nil
		}
	}
	return found, Errorf(Misconfigured, "the config has no group %q", name)
}

// Listing returns the groups without their instances, for [abi.Listing.Add] to fill.
func (groups Groups[G]) Listing() (listing Listing) {
	for _, g := range groups {
		listing.Groups = append(listing.Groups, g.standard().Group(Template{}))
	}
	return listing
}
