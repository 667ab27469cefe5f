// Package plan turns a dry run into the report of `motley plan`.
package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/motley/motley/host/internal/autoscaler"
	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/server"
)

// Plan is what `motley plan -o json` prints.
type Plan struct {
	// Deployment is empty where the settings came from the command line alone.
	Deployment string           `json:"deployment,omitempty"`
	SetUp      autoscaler.SetUp `json:"setUp,omitempty"`
	// Migrated is set if Motley runs in that Deployment already.
	Migrated bool `json:"migrated,omitempty"`
	// EnforcesMinimum is set if Cluster Autoscaler would fill groups to their minimums without any pending pod.
	EnforcesMinimum bool `json:"enforcesMinimum"`
	server.Preview
	// Differences are those from the in-tree provider that apply to these settings.
	Differences []string `json:"differences"`
}

// New judges a dry run. source is nil without a Deployment.
func New(preview server.Preview, opts *server.Options, source *Source) Plan {
	p := Plan{Preview: preview, EnforcesMinimum: true}
	if source != nil {
		d := source.Deployment
		p.Deployment, p.SetUp, p.Migrated = d.String(), d.SetUp(), d.Sidecar() != nil
		p.EnforcesMinimum = isTrue(source.flagsAfter().Last(autoscaler.EnforceMinimumFlag))
		p.Problems = slices.Concat(p.Problems, source.problems, source.lostGroups(p.Groups))
		for i := range p.Problems {
			p.Problems[i].Cause = source.asInPod(p.Problems[i].Cause)
		}
		for i := range p.Plugins {
			p.Plugins[i].Rejection = source.asInPod(p.Plugins[i].Rejection)
		}
	}
	// The plan says itself what would be bought, and which flags Cluster Autoscaler gets.
	p.Problems = slices.DeleteFunc(p.Problems, func(problem diagnose.Problem) bool {
		return problem.Topic == "group below its minimum" || (source != nil && !p.Migrated && problem.Topic == "many nodes in no group")
	})
	p.Problems = append(p.Problems, growthProblems(p.Groups)...)
	diagnose.SortProblems(p.Problems)
	p.Differences = differences(p.Groups, opts, source)
	return p
}

func isTrue(value string) bool {
	return slices.Contains([]string{"true", "t", "1"}, strings.ToLower(value))
}

func growthProblems(groups []server.GroupPreview) []diagnose.Problem {
	stuck := func(g server.GroupPreview) bool { return cmp.Or(g.Frozen, g.CannotGrow) != "" }
	switch {
	case len(groups) == 0:
		return []diagnose.Problem{{
			Severity: diagnose.Error, Cause: "there is no group, so nothing would be scaled",
			Fix: "Mend any error above. Otherwise pass --deployment, or --nodes with the cloud's variables, or --plugins.",
		}}
	case !slices.ContainsFunc(groups, func(g server.GroupPreview) bool { return !stuck(g) }):
		return []diagnose.Problem{{Severity: diagnose.Error, Cause: "no group can grow"}}
	case !slices.ContainsFunc(groups, func(g server.GroupPreview) bool { return g.Outlook.Room > 0 || g.PausedUp+g.Capped != "" }):
		return []diagnose.Problem{{Severity: diagnose.Warning, Cause: "no group has room for another machine", Fix: "Raise a maximum if pods are pending."}}
	}
	return nil
}

// Errors counts the problems that would stop some scaling.
func (p Plan) Errors() (count int) {
	for _, problem := range p.Problems {
		if problem.Severity == diagnose.Error {
			count++
		}
	}
	return count
}
