package provider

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
	maxPlaceholders = 2000
	// Each placeholder costs memory, however short the listing that asks for it.
	maxOwed = 20_000
)

// entry is one group of a listing, checked. Its instances are those fit to use.
type entry struct {
	abi.Group
	invalid  error
	template *corev1.Node
	options  *Options
}

// check fills f from a listing. A fault in one group marks that entry; only a listing past the limits is an error.
func (f *fetched) check(listing Listing) error {
	instances, owed := len(listing.Fixed), 0
	for _, g := range listing.Groups {
		instances += len(g.Instances)
		if g.Size != nil {
			owed += min(max(*g.Size-len(g.Instances), 0), maxPlaceholders)
		}
	}
	if len(listing.Groups) > MaxGroups || instances > maxInstances || owed > maxOwed {
		return &abi.Error{Kind: Crashed, Message: fmt.Sprintf(
			"it lists %d groups, %d instances and %d unfilled places; the limits are %d, %d and %d",
			len(listing.Groups), instances, owed, MaxGroups, maxInstances, maxOwed)}
	}

	f.unlisted, f.warnings = listing.Unlisted, listing.Warnings
	f.fixed = make(map[string]abi.Fixed, len(listing.Fixed))
	for _, fixed := range listing.Fixed {
		f.fixed[fixed.ID] = fixed
	}
	groupOf := make(map[string]string, instances)
	for i, g := range listing.Groups {
		if err := checkID(g.Name, maxGroupName); err != nil {
			f.warnings = append(f.warnings, abi.Problem{Cause: fmt.Sprintf("group %d of its listing is left out: its name %v", i+1, err), Fix: fixPlugin})
			continue
		}
		e := entry{Group: g}
		e.invalid = cmp.Or(listing.Undecoded[i], e.checkInstances(groupOf), e.checkSizes(), e.checkTemplate(), e.checkOptions())
		if twin := slices.IndexFunc(f.entries, func(other entry) bool { return other.Name == g.Name }); twin >= 0 {
			f.entries[twin].invalid = errors.New("the listing has two groups of this name")
			continue
		}
		f.entries = append(f.entries, e)
	}
	return nil
}

// Faults returns what is wrong with a listing: each fault that would freeze a group, leave one out or fail the whole.
func (l Listing) Faults() (faults []error) {
	var f fetched
	if err := f.check(l); err != nil {
		return []error{err}
	}
	for _, leftOut := range f.warnings[len(l.Warnings):] {
		faults = append(faults, errors.New(leftOut.Cause))
	}
	for _, e := range f.entries {
		if e.invalid != nil {
			faults = append(faults, fmt.Errorf("group %s: %w", e.Name, e.invalid))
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
	case strings.HasPrefix(id, placeholderScheme):
		return fmt.Errorf("%q starts with the reserved %s", id, placeholderScheme)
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

func (e *entry) checkInstances(groupOf map[string]string) error {
	var first error
	usable := make([]abi.Instance, 0, len(e.Instances))
	bytes := 0
	for _, in := range e.Instances {
		err := checkInstance(&in)
		if other, listed := groupOf[in.ID]; listed {
			err = fmt.Errorf("instance %s is listed twice, first in group %s", in.ID, other)
		}
		if bytes += len(in.ProviderID) + instanceFraming; bytes > maxGroupBytes {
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

func (e *entry) checkSizes() error {
	switch {
	case e.MinSize < 0 || e.MaxSize < e.MinSize || e.MaxSize > math.MaxInt32:
		return fmt.Errorf("minSize %d and maxSize %d are not a range of sizes", e.MinSize, e.MaxSize)
	case e.Size != nil && (*e.Size < 0 || *e.Size > len(e.Instances)+maxPlaceholders):
		return fmt.Errorf("size %d is negative, or more than %d above its instances", *e.Size, maxPlaceholders)
	case e.HourlyPrice < 0:
		return fmt.Errorf("hourlyPrice %v is negative", e.HourlyPrice)
	}
	return nil
}

func (e *entry) checkTemplate() (err error) {
	if e.Template != nil {
		if e.template, err = templateNode(e.Template); err != nil {
			return fmt.Errorf("template: %w", err)
		}
	}
	return nil
}

func (e *entry) checkOptions() (err error) {
	if e.Options != nil {
		if e.options, err = parseOptions(e.Options); err != nil {
			return fmt.Errorf("options: %w", err)
		}
	}
	return nil
}
