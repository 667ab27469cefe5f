// Package sdk is what a Motley plugin imports.
//
// A plugin is a main package that passes a [Plugin] to [Register] from init.
// That alone claims nodes. To scale, the same value also implements [Lister],
// [Deleter], and [Creator] or [Resizer]; to read settings, [Configurer].
//
// The host runs several instances of a module side by side, one call at a time
// in each, and may throw any of them away between calls. Keep state in the
// cloud; [Remember] is for what can be looked up again.
//
// Return errors from [Errorf], or those of [Do] and [DoJSON] as they are: their [Kind] decides
// whether the host calls again. Package sdktest runs a plugin under go test,
// and package sdkhttp lets a vendor's own client work inside one.
//
// A method with another signature than its interface's is not seen. `motley plugin check`
// shows which exports a module has, and this makes the compiler say so:
//
//	var _ sdk.Creator = (*plugin)(nil)
package sdk

import (
	"context"
	"encoding/json"

	"github.com/motley/motley/sdk/abi"
)

// Info introduces a plugin.
type Info struct {
	// Name and Version are shown to people. The manifest or the file names the plugin in a cluster.
	Name    string
	Version string
	// Prefixes limits Claim to provider IDs that start with one of them.
	// Without any, the plugin is asked about every node.
	Prefixes []string
	// MaxParallelChanges limits how many calls of Create, Finish, Resize and Delete run side by side, in all groups together.
	// Set it to 1 for a cloud whose changes race, such as for the next free ID. Zero leaves it to the host.
	MaxParallelChanges int
	// GPULabel is the label that GPU Nodes have on this cloud, if there is a usual one.
	GPULabel string
	// Config is a JSON Schema of the manifest's config, usually from [SchemaOf].
	// The host checks a manifest against it before Configure, and `motley plugin check` prints it.
	Config json.RawMessage
	// Grants lists the named grants that the plugin uses. The host refuses a manifest that lacks one, unless it is Optional.
	Grants []Grant
}

// Plugin says which nodes belong to a cloud.
type Plugin interface {
	Describe() Info
	// Claim must depend on the node and the settings alone: the host remembers
	// the answer, and refuses HTTP meanwhile.
	Claim(ctx context.Context, node Node) Claim
}

// Configurer is a plugin with settings.
type Configurer interface {
	// Configure runs first in every instance, without network. An error rejects
	// the new settings, and the last good ones serve on.
	Configure(ctx context.Context, settings Settings) error
}

// Lister is a plugin with groups.
type Lister interface {
	// List returns every group with every instance, or an error. A partial list
	// would look like missing machines. It must change nothing in the cloud:
	// standby replicas and trials of new versions call it too.
	List(ctx context.Context) (Listing, error)
}

// Creator is a plugin that makes machines one by one.
type Creator interface {
	// Create orders one machine and returns without waiting for it to boot.
	// Whatever makes List find the machine, such as a label, must be in the order itself.
	//
	// After a Transient or unclassified error the host calls again with the same
	// name, and a later scale-up reuses the name of a create whose outcome is unknown.
	// If a machine of that name exists, return it instead of making another.
	// To return the ID of a machine with another name is an error.
	Create(ctx context.Context, req CreateRequest) (Instance, error)
}

// Finisher is a Creator whose machines take more than one step to make.
type Finisher interface {
	// Finish takes the next step for an instance that Create, List or Finish marked
	// Unfinished, and returns its state. It must be safe to repeat.
	//
	// The host also calls it when a new machine is missing from the listing, to learn why,
	// and believes that it exists until the group's provision time ends.
	// An error is repeated as one from Create is. If it lasts, the machine has failed, and is deleted unless it joined.
	Finish(ctx context.Context, instance InstanceRef) (Instance, error)
}

// Resizer is a plugin whose cloud runs the groups itself. Such a group has a Size.
type Resizer interface {
	// Resize reads the group's size, sets it to req.To only if it equals req.From,
	// and returns the size that the group then has.
	//
	// A lower size cancels capacity that is not filled yet, and must never cost
	// a machine. If that cannot be ruled out, return an error: the host stops
	// counting the capacity, and adopts a machine that arrives all the same.
	Resize(ctx context.Context, req ResizeRequest) (size int, err error)
}

// Deleter is a plugin that removes machines.
type Deleter interface {
	// Delete removes exactly this machine, without waiting for it to go, and
	// lowers the group's Size by one if it has one. For a machine that is already
	// gone or going, change nothing and return nil or a NotFound error. A 404 from
	// [DoJSON] or [Response.Err] may be returned as it is: the SDK checks it against List.
	//
	// If removal takes several steps, such as stop and then destroy, take the next one and return
	// an InProgress error. The host then calls again with back-off, also after a restart, and
	// never calls that delete off. So return it only once the machine is lost to the cluster.
	//
	// The host also calls again after a Transient or unclassified error, and now and then
	// while the machine stays listed, even as Deleting.
	Delete(ctx context.Context, instance InstanceRef) error
}

// The messages of the ABI. `go doc -all github.com/motley/motley/sdk/abi` shows their fields.
type (
	// Settings is what a Configurer gets: see [abi.Settings].
	Settings = abi.Settings
	// Grant describes a grant that the plugin uses: see [abi.Grant].
	Grant = abi.Grant
	// Node is what Claim is asked about: see [abi.Node].
	Node = abi.Node
	// Claim is its answer: see [abi.Claim].
	Claim = abi.Claim
	// Listing is all that a plugin manages: see [abi.Listing].
	Listing = abi.Listing
	// Group is a set of like machines: see [abi.Group].
	Group = abi.Group
	// Instance is one machine of a group: see [abi.Instance].
	Instance = abi.Instance
	// State is Creating, Running or Deleting. An empty one means Running.
	State = abi.State
	// Fixed is a machine in no group: see [abi.Fixed].
	Fixed = abi.Fixed
	// Template is the Node that a group would add: see [abi.Template].
	Template = abi.Template
	// Taint has a Key, a Value and an Effect, as in Kubernetes.
	Taint = abi.Taint
	// Options overrides Cluster Autoscaler's flags for one group: see [abi.Options].
	Options = abi.Options
	// Problem has a Cause and a Fix, for the operator.
	Problem = abi.Problem
	// CreateRequest has the Group, the machine's Name, and whether this is a Retry.
	CreateRequest = abi.CreateRequest
	// ResizeRequest has the Group, and the sizes From and To.
	ResizeRequest = abi.ResizeRequest
	// InstanceRef has a machine's Group, ID and Name.
	InstanceRef = abi.InstanceRef
)

// The states of an instance. A stopped machine that still exists is Running.
const (
	Creating = abi.Creating
	Running  = abi.Running
	Deleting = abi.Deleting
)

// Register makes p the module's plugin. Call it from init: a module's main never runs.
func Register(p Plugin) { register(p) }
