package status

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/sdk/abi"
)

// firstValidity is how long a report holds that has no ValidUntil, as those of the first release have not.
const firstValidity = 90 * time.Second

// Ending says how the Motley that made a report has ended.
type Ending string

// A Motley that is Stopped said so itself. One that is Gone has only fallen silent.
const (
	Stopped Ending = "stopped"
	Gone    Ending = "gone"
)

var notCalled = diagnose.Problem{
	Severity: diagnose.Notice, Cause: "no Cluster Autoscaler is calling this replica",
	Fix: "Nothing, if this replica is a standby or has just started. Otherwise read Cluster Autoscaler's log, and check that it runs with --cloud-provider=externalgrpc and Motley's address in --cloud-config.",
}

// AsOf is what a published report means at a later time.
func (r Report) AsOf(now time.Time) Report {
	if r.Ended != "" || !r.expired(now) {
		return r
	}
	return r.end(Gone, diagnose.Problem{
		Severity: diagnose.Error,
		Cause:    fmt.Sprintf("Motley's reports have ceased: it was killed, or cannot write the ConfigMap %s. The rest is what it last knew", ConfigMapName),
		Fix:      "See whether its pod runs, and read its log. If it does run, pass --http, and check this machine's clock.",
	})
}

func (r Report) expired(now time.Time) bool {
	if r.ValidUntil.IsZero() {
		return now.Sub(r.Time) > firstValidity
	}
	return now.After(r.ValidUntil)
}

// stopped is the last report of a process that stops in order.
func (r Report) stopped(now time.Time) Report {
	r.Time = now
	return r.end(Stopped, diagnose.Problem{
		Severity: diagnose.Error, Cause: "Motley has stopped, and no other replica has reported since. The rest is what it last knew",
		Fix: "Nothing during a rollout. Otherwise see why its Deployment has no running pod.",
	})
}

func (r Report) end(how Ending, why diagnose.Problem) Report {
	r.Ended, r.Ready, r.Active = how, false, false
	r.Problems = slices.DeleteFunc(slices.Concat([]diagnose.Problem{why}, r.Problems), func(p diagnose.Problem) bool { return p == notCalled })
	return r
}

// ExpectGroups makes it an error to have no group at all, if some were asked for: by flags, or by settings that a plugin
// which can scale warns of. A Motley that only claims nodes is in order.
func (r *Report) ExpectGroups(byFlags bool) {
	if !r.Ready || len(r.Groups) > 0 || slices.ContainsFunc(r.Plugins, func(p Plugin) bool { return p.State == loader.Loading }) {
		return
	}
	r.NoGroups = byFlags || slices.ContainsFunc(r.Plugins, r.scalesAndWarns)
	// Another error is the likely cause, and has the better advice.
	if r.NoGroups && r.count(diagnose.Error) == 0 {
		r.Problems = slices.Insert(r.Problems, 0, diagnose.Problem{
			Severity: diagnose.Error, Cause: "groups are configured, but no plugin lists any, so nothing can scale",
			Fix: "See the warnings, and check --nodes, --node-group-auto-discovery and the plugins' manifests.",
		})
	}
}

func (r Report) scalesAndWarns(p Plugin) bool {
	return slices.Contains(p.Exports, abi.ExportDelete) && slices.ContainsFunc(r.Problems, func(problem diagnose.Problem) bool {
		return problem.Plugin == p.Name && problem.Topic == diagnose.PluginWarning && problem.Node == ""
	})
}

func (r Report) count(severity diagnose.Severity) (n int) {
	for _, p := range r.Problems {
		if p.Severity == severity {
			n++
		}
	}
	return n
}

// Check returns nil if Cluster Autoscaler is calling Motley and nothing is in error.
func (r Report) Check() error {
	switch count := r.count(diagnose.Error); {
	case r.Ended != "":
		return fmt.Errorf("the check fails: Motley is %s", r.Ended)
	case !r.Ready:
		return errors.New("the check fails: Motley is still starting")
	case count == 1:
		return errors.New("the check fails: there is an error")
	case count > 1:
		return fmt.Errorf("the check fails: there are %d errors", count)
	case !r.Active:
		return errors.New("the check fails: no Cluster Autoscaler is calling Motley")
	}
	return nil
}
