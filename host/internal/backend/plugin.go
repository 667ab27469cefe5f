// Package backend says what the host expects of a plugin, and checks what a plugin answers.
package backend

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/sdk/abi"
)

// Crashed is the kind of error for a call that trapped, hung, exited or answered nonsense.
// Only the host assigns it.
const Crashed abi.Kind = "crashed"

// MaxChanges is the most creates, finishes, resizes and deletes of one plugin that run side by side.
const MaxChanges = 16

// FixPlugin is the next step for a fault that only the plugin's author can mend.
const FixPlugin = "Report this to the plugin's author, or go back to a version that works."

// ErrTryAgain marks a rejection that depends on the cloud or the operator, and so may pass later.
var ErrTryAgain = errors.New("the trial will be repeated")

// Objection is a rejection that an operator can overrule. It wraps ErrTryAgain.
type Objection struct {
	Cause string
	// Overrule is a sentence with the command for that.
	Overrule string
}

func (o Objection) Error() string { return o.Cause + ". " + o.Overrule }

func (Objection) Unwrap() error { return ErrTryAgain }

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
	// Dropped holds, by index, the details of a group that had the wrong type.
	Dropped map[int]Dropped
	// Overridden says, by index, which bounds of a group have lost to its manifest's.
	Overridden map[int]string
	// Mask, if set, makes text that quotes the listing fit for logs.
	Mask func(string) string
	// Requests counts the HTTP requests that it took. It is set beside an error too.
	Requests int
}

// Revision is a Plugin with what its manifest and description say.
type Revision struct {
	Plugin Plugin
	Name   string
	// Fingerprint is the same for the same module and settings, also after a restart.
	Fingerprint string
	// Digest is the module's SHA-256, and ImageDigest that of the image which it was pulled from, if it was.
	Digest, ImageDigest string
	// Family is the same for plugins whose manifests share a module on purpose.
	Family      string
	Order       int
	Prefixes    []string
	Exports     []string
	GroupPrefix string
	ListEvery   time.Duration
	PriceFactor float64
	// ListRequestsPerHour is zero where listings are not paced.
	ListRequestsPerHour int
	// MaxParallelChanges, unless zero, takes the place of MaxChanges.
	MaxParallelChanges int
	GPULabel           string
	// Configured is set if the operator has given any setting that its manifest refers to.
	Configured bool
}

// AskedAbout reports whether a plugin that declares these prefixes is asked about a provider ID.
func AskedAbout(prefixes []string, providerID string) bool {
	return len(prefixes) == 0 || slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(providerID, prefix) })
}

// Has reports whether the revision has a working export of this name.
func (r *Revision) Has(export string) bool { return slices.Contains(r.Exports, export) }

// GroupID is the ID that the manifest asks for, for the group of this name.
func (r *Revision) GroupID(name string) string {
	if r.GroupPrefix == "" {
		return name
	}
	return r.GroupPrefix + "/" + name
}
