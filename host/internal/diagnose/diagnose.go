// Package diagnose explains the state of plugins, groups and nodes to people. It changes nothing.
package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/replacer"
	"github.com/motley/motley/host/internal/router"
	"github.com/motley/motley/host/internal/scaler"
	"github.com/motley/motley/sdk/abi"
)

// leftBehindFor is how long status shows the machines of a withdrawn group.
const leftBehindFor = 24 * time.Hour

// PluginWarning is the topic of the warnings that a plugin lists.
const PluginWarning = "plugin warning"

// Sources is what there is to explain. Hold the provider's lock while its methods run.
type Sources struct {
	Inventory *inventory.Inventory
	Router    *router.Router
	Scaler    *scaler.Scaler
	Replacer  *replacer.Replacer
	Journal   *journal.Journal
	Ledger    *ledger.Keeper
	Commands  Commands
}

// findings collects problems about one subject.
type findings struct {
	list    *[]Problem
	subject Problem
}

func (f findings) add(severity Severity, topic, detail, cause, fix string) {
	pr := f.subject
	pr.Severity, pr.Topic, pr.Detail, pr.Cause, pr.Fix = severity, topic, detail, cause, fix
	*f.list = append(*f.list, pr)
}

func (f findings) failure(severity Severity, topic string, err *abi.Error) {
	f.add(severity, topic, string(err.Kind), fmt.Sprintf("%s (%s): %s", topic, err.Kind, err.Message), fixFor(err))
}

func (f findings) warnings(warnings ...abi.Problem) {
	for _, w := range warnings {
		f.add(Warning, PluginWarning, w.Cause, w.Cause, w.Fix)
	}
}

// Problems returns what is wrong now, the gravest first.
func (s *Sources) Problems(now time.Time) []Problem {
	var list []Problem
	for _, p := range s.Inventory.Plugins {
		f := findings{&list, Problem{Plugin: p.Name}}
		if p.ListFailure != nil && !p.Removed {
			f.failure(Error, "listing failed", p.ListFailure)
		}
		f.warnings(p.Warnings...)
		for _, g := range p.Groups {
			f.subject.Group = cmp.Or(g.ID, g.Entry.Name)
			s.findInGroup(f, g)
			s.findInChanges(f, g)
			s.findInMachines(f, g, now)
		}
	}
	for id, w := range s.Inventory.Withdrawn() {
		left := slices.DeleteFunc(slices.Clone(w.LeftBehind), func(id string) bool { return s.Router.InstanceOf(id) != nil })
		if len(left) > 0 && now.Sub(w.At) < leftBehindFor {
			findings{&list, Problem{Plugin: w.Plugin, Group: id}}.add(Warning, "machines left behind", "",
				fmt.Sprintf("%s; its %d machines were kept, and may still be billed: %s", w.Why, len(left), some(left)),
				"Bring the group back, or drain and delete them yourself.")
		}
	}
	s.findInNodes(&list, now)
	s.findGPULabelChoice(&list)
	s.findInReplacements(&list, now)
	s.findPauses(&list, now)
	s.findCosts(&list, now)
	s.findRefusals(&list)
	s.findInCluster(&list)
	return sumUp(list)
}

func some(ids []string) string {
	const shown = 10
	if len(ids) > shown {
		return strings.Join(ids[:shown], ", ") + " and more"
	}
	return strings.Join(ids, ", ")
}

// fixFor is the next step for an error: the plugin's own advice, or that for its kind.
func fixFor(err *abi.Error) string {
	if err.Fix != "" {
		return err.Fix
	}
	switch err.Kind {
	case abi.SoldOut:
		return "Cluster Autoscaler tries other groups meanwhile. Add one of another type or location if none fits."
	case abi.OverQuota:
		return "Raise the account's limit, or free some of it."
	case abi.Misconfigured, abi.NotFound:
		return "Correct the plugin's settings."
	case abi.Unauthorized:
		return "Check the credential and what it is allowed to do."
	case abi.Transient:
		return "Motley retries by itself. If this lasts, check the cloud's status and the network."
	case backend.Crashed:
		return backend.FixPlugin
	default:
		return "See the cause. If it is not the cloud's, report it to the plugin's author."
	}
}
