package loader

import (
	"strings"
	"time"

	"github.com/motley/motley/host/internal/diagnose"
)

// slowTrial is longer than a large module's compile and a listing that times out.
const slowTrial = 2 * time.Minute

// State is what became of the revision that a plugin's sources ask for.
type State string

// The states of a plugin. A rejected one may still be serving an earlier revision.
const (
	Loading  State = "loading"
	Active   State = "active"
	Rejected State = "rejected"
	Off      State = "off"
)

// Status describes a plugin for people.
type Status struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Source and WantedDigest are about the revision that should run.
	Source       string `json:"source"`
	WantedDigest string `json:"wantedDigest"`
	Rejection    string `json:"rejection,omitempty"`
	// Overrule says how to accept the revision all the same, where that can be done.
	Overrule string `json:"overrule,omitempty"`
	// Image is the reference by which the manifest names its module, if it does.
	Image string `json:"image,omitempty"`
	// PullFailure says why the last look at the registry failed, while an earlier one's module is still wanted.
	PullFailure string `json:"pullFailure,omitempty"`
	// ConfigMaps holds the resource version of each ConfigMap that State takes into account.
	ConfigMaps map[string]string `json:"configMaps,omitempty"`
	// The rest is about the revision that does run, if any.
	ActiveSource string   `json:"activeSource,omitempty"`
	ActiveDigest string   `json:"activeDigest"`
	Version      string   `json:"version,omitempty"`
	Order        int      `json:"order"`
	Prefixes     []string `json:"prefixes,omitempty"`
	Exports      []string `json:"exports,omitempty"`
	// ImageDigest is set if its module came from a registry, and SignedBy holds the IDs of the trusted keys that signed that module.
	ImageDigest string   `json:"imageDigest,omitempty"`
	SignedBy    []string `json:"signedBy,omitempty"`
	// LargestInstance is the most memory, in bytes, that one of its instances has had.
	LargestInstance int `json:"largestInstanceBytes,omitempty"`
	// OnDemand is set for a bundled plugin that has not been compiled, as nothing has needed it yet.
	OnDemand bool `json:"onDemand,omitempty"`

	// whyNone says why the last good revision does not run either.
	whyNone string
	// ignored says which variables lose to another in the wanted manifest.
	ignored []string
}

// problem says what is wrong with a plugin that has had this status for so long, if anything.
func (s Status) problem(unchanged time.Duration) (diagnose.Problem, bool) {
	meanwhile := strings.TrimSpace("No revision of it is running, so it scales nothing. " + s.whyNone)
	if s.ActiveDigest != "" {
		meanwhile = "The revision from " + s.ActiveSource + " serves meanwhile."
	}
	switch {
	case s.State == Rejected:
		return diagnose.Problem{
			Severity: diagnose.Error, Plugin: s.Name,
			Cause: "the revision from " + s.Source + " is rejected: " + strings.TrimSuffix(s.Rejection, ". "+s.Overrule),
			Fix:   strings.TrimSpace("Correct it, and it is tried again by itself. " + meanwhile + " " + s.Overrule),
		}, true
	case s.PullFailure != "" && s.State == Active:
		return diagnose.Problem{
			Severity: diagnose.Warning, Plugin: s.Name,
			Cause: "its registry cannot be asked for a newer image, so the one that was pulled before serves on: " + s.PullFailure,
			Fix:   "Check the registry and the manifest's imagePull. A new pod may have no copy of the module, and needs the registry to start this plugin.",
		}, true
	case s.State == Loading && unchanged > slowTrial:
		return diagnose.Problem{
			Severity: diagnose.Warning, Plugin: s.Name,
			Cause: "the revision from " + s.Source + " has been loading for over two minutes, and a newer one would wait for it",
			Fix:   "Give Motley more CPU if the module is large, or see why its listing is slow. " + meanwhile,
		}, true
	}
	return diagnose.Problem{}, false
}
