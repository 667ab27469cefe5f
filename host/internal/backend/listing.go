package backend

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/sdk/abi"
)

const (
	// MaxGroups is the most that one plugin can list.
	MaxGroups    = 1000
	maxInstances = 100_000
	maxGroupName = 253
	maxIDLength  = 512
	// CA takes replies of up to 4 MiB, and aborts its loop on a larger one.
	maxGroupBytes   = 2560 << 10
	instanceFraming = 10
	// MaxPlaceholders is the most machines that one group can wait for.
	MaxPlaceholders = 2000
	// Each placeholder costs memory, however short the listing that asks for it.
	maxOwed = 20_000
)

// PlaceholderScheme begins the ID of a machine that is ordered and not made yet. No plugin may use it.
const PlaceholderScheme = "motley://"

// Entry is one group of a listing, checked. Its instances are those fit to use.
type Entry struct {
	abi.Group
	// Invalid is the first fault in its sizes or its instances.
	Invalid       error
	TemplateNode  *corev1.Node
	ParsedOptions *Options
	// Overridden says which bounds have lost to the manifest's, if any.
	Overridden string
	dropped    Dropped
}

// Checked is a listing that is within the limits.
type Checked struct {
	Entries []Entry
	Fixed   map[string]abi.Fixed // by ID
	// Aliases holds the IDs of instances by their aliases. One that two instances share means neither.
	Aliases  map[string]string
	Unlisted *abi.Problem
	Warnings []abi.Problem
}

// Check marks each group that has a fault. Only a listing past the limits is an error.
func Check(listing Listing) (Checked, error) {
	var f Checked
	instances, owed := len(listing.Fixed), 0
	for _, g := range listing.Groups {
		instances += len(g.Instances)
		if g.Size != nil {
			owed += min(max(*g.Size-len(g.Instances), 0), MaxPlaceholders)
		}
	}
	if len(listing.Groups) > MaxGroups || instances > maxInstances || owed > maxOwed {
		return f, &abi.Error{Kind: Crashed, Message: fmt.Sprintf(
			"it lists %d groups, %d instances and %d unfilled places; the limits are %d, %d and %d",
			len(listing.Groups), instances, owed, MaxGroups, maxInstances, maxOwed)}
	}

	f.Unlisted, f.Warnings = listing.Unlisted, listing.Warnings
	f.Fixed = make(map[string]abi.Fixed, len(listing.Fixed))
	for _, fixed := range listing.Fixed {
		f.Fixed[fixed.ID] = fixed
	}
	groupOf := make(map[string]string, instances)
	for i, g := range listing.Groups {
		if err := checkID(g.Name, maxGroupName); err != nil {
			f.Warnings = append(f.Warnings, abi.Problem{Cause: fmt.Sprintf("group %d of its listing is left out: its name %v", i+1, err), Fix: FixPlugin})
			continue
		}
		e := Entry{Group: g, Overridden: listing.Overridden[i]}
		e.Invalid = cmp.Or(listing.Undecoded[i], e.checkInstances(groupOf), e.checkSizes())
		e.checkDetails(listing.Dropped[i], listing.Mask)
		if twin := slices.IndexFunc(f.Entries, func(other Entry) bool { return other.Name == g.Name }); twin >= 0 {
			f.Entries[twin].Invalid = errors.New("the listing has two groups of this name")
			continue
		}
		f.Entries = append(f.Entries, e)
	}
	f.Aliases = aliases(f.Entries)
	return f, nil
}

func aliases(entries []Entry) map[string]string {
	ids := map[string]string{}
	for _, e := range entries {
		for _, in := range e.Instances {
			if _, shared := ids[in.Alias]; shared {
				ids[in.Alias] = ""
			} else if in.Alias != "" {
				ids[in.Alias] = in.ID
			}
		}
	}
	return ids
}

// Faults returns what is wrong with a listing: each fault that would freeze a group, leave out one or an entry of one, or fail the whole.
func (l Listing) Faults() (faults []error) {
	f, err := Check(l)
	if err != nil {
		return []error{err}
	}
	for _, leftOut := range f.Warnings[len(l.Warnings):] {
		faults = append(faults, errors.New(leftOut.Cause))
	}
	for _, e := range f.Entries {
		if e.Invalid != nil {
			faults = append(faults, fmt.Errorf("group %s: %w", e.Name, e.Invalid))
		}
		for _, entry := range e.dropped {
			faults = append(faults, fmt.Errorf("group %s: %s", e.Name, entry))
		}
	}
	return faults
}

func checkID(id string, longest int) error {
	switch {
	case id == "":
		return errors.New("is empty")
	case len(id) > longest:
		return fmt.Errorf("is longer than %d bytes", longest)
	case strings.ContainsFunc(id, unicode.IsControl):
		return fmt.Errorf("%q has a control character", id)
	case strings.HasPrefix(id, PlaceholderScheme):
		return fmt.Errorf("%q starts with the reserved %s", id, PlaceholderScheme)
	}
	return nil
}

// checkInstance also fills in the defaults.
func checkInstance(in *abi.Instance) error {
	in.ProviderID = cmp.Or(in.ProviderID, in.ID)
	in.State = cmp.Or(abi.State(strings.ToLower(string(in.State))), abi.Running)
	in.Name = strings.ToLower(in.Name) // As the kubelet does with a host name.
	if err := cmp.Or(checkID(in.ID, maxIDLength), checkID(in.ProviderID, maxIDLength)); err != nil {
		return fmt.Errorf("an instance's ID %w", err)
	}
	if err := checkID(in.Name, maxIDLength); err != nil && in.Name != "" {
		return fmt.Errorf("the name of instance %s %w", in.ID, err)
	}
	return nil
}

// CheckReply checks the instance that create or finish answered with, and fills in the defaults.
func CheckReply(in *abi.Instance) error {
	if err := checkInstance(in); err != nil {
		return &abi.Error{Kind: Crashed, Message: "the plugin answered nonsense: " + err.Error()}
	}
	if in.State != abi.Running && in.State != abi.Deleting {
		in.State = abi.Creating
	}
	return nil
}

func (e *Entry) checkInstances(groupOf map[string]string) error {
	var first error
	usable := make([]abi.Instance, 0, len(e.Instances))
	bytes := 0
	for _, in := range e.Instances {
		err := checkInstance(&in)
		if other, listed := groupOf[in.ID]; listed {
			err = fmt.Errorf("instance %s is listed twice, first in group %s", in.ID, other)
		}
		bytes += len(in.ProviderID) + instanceFraming
		if bytes > maxGroupBytes {
			err = fmt.Errorf("its instance IDs take more than %d KiB", maxGroupBytes>>10)
		}
		if err != nil {
			first = cmp.Or(first, err)
			continue
		}
		if in.State != abi.Creating && in.State != abi.Running && in.State != abi.Deleting {
			first = cmp.Or(first, fmt.Errorf("instance %s has the state %.40q, not creating, running or deleting", in.ID, in.State))
			in.State = abi.Running
		}
		groupOf[in.ID] = e.Name
		usable = append(usable, in)
	}
	e.Instances = usable
	return first
}

func (e *Entry) checkSizes() error {
	switch {
	case e.MinSize < 0 || e.MaxSize < e.MinSize || e.MaxSize > math.MaxInt32:
		return fmt.Errorf("minSize %d and maxSize %d are not a range of sizes", e.MinSize, e.MaxSize)
	case e.Size != nil && (*e.Size < 0 || *e.Size > len(e.Instances)+MaxPlaceholders):
		return fmt.Errorf("size %d is negative, or more than %d above its instances", *e.Size, MaxPlaceholders)
	}
	return nil
}

// checkDetails leaves out each bad entry of the template, the options and the price, with a warning.
func (e *Entry) checkDetails(undecoded Dropped, mask func(string) string) {
	e.dropped = slices.Clone(undecoded)
	dropInvalid(&e.Group, &e.dropped)
	if incomplete(e.Template) {
		if e.CannotGrow == nil && !e.Template.Partial {
			e.dropped.add("template", "its capacity needs cpu and memory")
		}
		e.Template = nil
	}
	if e.Template != nil {
		e.TemplateNode = templateNode(e.Template)
	}
	if e.Options != nil {
		e.ParsedOptions = parseOptions(e.Options)
	}
	e.Warnings = slices.Clip(e.Warnings)
	for i := range e.dropped {
		if mask != nil {
			e.dropped[i] = mask(e.dropped[i])
		}
		e.Warnings = append(e.Warnings, abi.Problem{Cause: e.dropped[i], Fix: "Correct it in the group's settings, or in the plugin that lists it."})
	}
}
