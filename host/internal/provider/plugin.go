package provider

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/motley/motley/sdk/abi"
)

// Crashed is the kind of error for a call that trapped, hung, exited or answered nonsense.
// Only the host assigns it.
const Crashed abi.Kind = "crashed"

// Plugin is one loaded version of a plugin. Its methods are safe to call side
// by side, end by themselves, and return text that is fit for logs.
type Plugin interface {
	Claim(ctx context.Context, node abi.Node) (abi.Claim, error)
	Groups(ctx context.Context) (Listing, error)
	Create(ctx context.Context, req abi.CreateRequest) (abi.Instance, error)
	Finish(ctx context.Context, ref abi.InstanceRef) (abi.Instance, error)
	Resize(ctx context.Context, req abi.ResizeRequest) (size int, err error)
	Delete(ctx context.Context, ref abi.InstanceRef) error
	Close()
}

// Listing is a plugin's inventory.
type Listing struct {
	abi.Listing
	// Undecoded holds, by index, why an entry of Groups could be read only in part.
	Undecoded map[int]error
}

// Revision is a Plugin with what its manifest and description say.
type Revision struct {
	Plugin Plugin
	Name   string
	// Family is the same for plugins whose manifests share a module on purpose.
	Family      string
	Order       int
	Prefixes    []string
	Exports     []string
	GroupPrefix string
	ListEvery   time.Duration
	PriceFactor float64
}

// AskedAbout reports whether a plugin that declares these prefixes is asked about a provider ID.
func AskedAbout(prefixes []string, providerID string) bool {
	return len(prefixes) == 0 || slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(providerID, prefix) })
}

// revision counts the calls under way, so that it is closed only after they end.
type revision struct {
	Revision
	calls sync.WaitGroup
}

func (r *revision) exports(name string) bool { return slices.Contains(r.Exports, name) }

func (r *revision) groupID(name string) string {
	if r.GroupPrefix == "" {
		return name
	}
	return r.GroupPrefix + "/" + name
}
