package abi

// Listing is the output of groups: everything that the plugin manages, or an error, never a part.
type Listing struct {
	Groups []Group `json:"groups"`
	// Fixed describes machines that are in no group, for status and route.
	Fixed []Fixed `json:"fixed,omitempty"`
	// Unlisted, when set, is raised for each node that the plugin claims
	// but lists neither in a group nor as fixed.
	Unlisted *Problem `json:"unlisted,omitempty"`
	// Warnings are shown in status and stop nothing.
	Warnings []Problem `json:"warnings,omitempty"`
}

// Group is a set of like machines that Cluster Autoscaler grows and shrinks.
type Group struct {
	Name      string     `json:"name"`
	MinSize   int        `json:"minSize"`
	MaxSize   int        `json:"maxSize"`
	Instances []Instance `json:"instances"`
	// Template describes a node that the group would add. Without one, the group
	// grows only while it has a running machine, whose Node Cluster Autoscaler copies.
	Template *Template `json:"template,omitempty"`

	// Size is set for a group that the cloud runs, and is the number of machines it aims for.
	// The host grows such a group with resize instead of create.
	Size *int `json:"size,omitempty"`
	// Failure says why the cloud cannot reach Size. Report only a failure that is
	// newer than the last resize: it makes Cluster Autoscaler turn to another group.
	Failure *Error `json:"failure,omitempty"`

	// HourlyPrice is the cost of one machine, for Cluster Autoscaler's price expander.
	HourlyPrice float64  `json:"hourlyPrice,omitempty"`
	Options     *Options `json:"options,omitempty"`

	// CannotGrow stops growth and leaves shrinking on, as for a retired machine type.
	CannotGrow *Problem `json:"cannotGrow,omitempty"`
	// Frozen stops both, as for a paused group.
	Frozen *Problem `json:"frozen,omitempty"`
	// Warnings are shown in status and stop nothing.
	Warnings []Problem `json:"warnings,omitempty"`
}

// State is where an instance is in its life. An empty one means Running.
type State string

// The states of an instance. A stopped machine that still exists is Running.
const (
	Creating State = "creating"
	Running  State = "running"
	Deleting State = "deleting"
)

// Instance is one machine of a group.
type Instance struct {
	// ID names the machine for its whole life and across versions of the plugin.
	ID string `json:"id"`
	// ProviderID is what its Node's spec.providerID is expected to be. It defaults to ID.
	ProviderID string `json:"providerID,omitempty"`
	// Name is the name that its Node has or will have. It ties a listed machine to
	// the create that made it, and protects one that joins under another provider ID.
	Name  string `json:"name,omitempty"`
	State State  `json:"state,omitempty"`
	// Unfinished asks the host to call finish until the machine is whole.
	Unfinished bool `json:"unfinished,omitempty"`
	// Error says that the machine will never come up. Cluster Autoscaler then has it
	// deleted, unless it ever joined the cluster.
	Error *Error `json:"error,omitempty"`
	// Adopted marks a machine that may belong to another cluster.
	// It is deleted only when its Node is scaled down, never for lacking one.
	Adopted bool `json:"adopted,omitempty"`
	// Pinned keeps its Node from being drained, while delete would have to refuse it. Say why in the group's Warnings.
	Pinned bool `json:"pinned,omitempty"`
	// HoldsPlace keeps a deleting machine of a sized group counted against the maximum, as the cloud will replace it once it has gone.
	HoldsPlace bool `json:"holdsPlace,omitempty"`
	// Alias is a second value of Claim.Instance that means this machine, for a Node that does not show the ID.
	Alias string `json:"alias,omitempty"`
	// Outdated says how it differs from a machine that its group would make now: in its type, image or user data.
	// It is empty if it does not, or if that is not known. Motley replaces such a machine only when an operator asks.
	Outdated string `json:"outdated,omitempty"`
}

// Fixed is a machine in no group.
type Fixed struct {
	// ID matches Claim.Instance.
	ID string `json:"id"`
	// Note is added to the node's reason.
	Note string `json:"note,omitempty"`
	// Warning is raised while the machine is a node of the cluster.
	Warning *Problem `json:"warning,omitempty"`
}

// Template describes a node that does not exist yet. The host adds 110 pods,
// the hostname label, and linux and amd64 labels, where the template has none.
type Template struct {
	// Capacity holds Kubernetes quantities by resource name; cpu and memory are required.
	Capacity map[string]string `json:"capacity"`
	// Allocatable holds the resources of which pods get less than the capacity.
	Allocatable map[string]string `json:"allocatable,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Taints      []Taint           `json:"taints,omitempty"`
	// OptionalLabels holds the keys of Labels that only some clusters put on their nodes. Status does not warn of a node without one.
	OptionalLabels []string `json:"optionalLabels,omitempty"`
	// Partial says that cpu or memory is unknown. The template then serves only if a manifest's override completes it.
	Partial bool `json:"partial,omitempty"`
}

// Taint is a Kubernetes node taint.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

// Options overrides Cluster Autoscaler's flags of the same names for one group.
// Durations are written like "10m".
type Options struct {
	ScaleDownUtilizationThreshold    *float64 `json:"scaleDownUtilizationThreshold,omitempty"`
	ScaleDownGPUUtilizationThreshold *float64 `json:"scaleDownGpuUtilizationThreshold,omitempty"`
	ScaleDownUnneededTime            string   `json:"scaleDownUnneededTime,omitempty"`
	ScaleDownUnreadyTime             string   `json:"scaleDownUnreadyTime,omitempty"`
	MaxNodeProvisionTime             string   `json:"maxNodeProvisionTime,omitempty"`
	IgnoreDaemonSetsUtilization      *bool    `json:"ignoreDaemonSetsUtilization,omitempty"`
}

// Problem is something that an operator should know. The host logs it when its
// text changes, so keep counters and the current time out of it.
type Problem struct {
	Cause string `json:"cause"`
	// Fix is the next step to take.
	Fix string `json:"fix,omitempty"`
}
