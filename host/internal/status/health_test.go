package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/sdk/abi"
)

func TestAnOverdueReportShowsMotleyAsGone(t *testing.T) {
	made := time.Unix(1000, 0)
	current := Report{Ready: true, Active: true, Time: made, LastRefresh: made, ValidUntil: made.Add(validity)}
	firstRelease := Report{Ready: true, Active: true, Time: made, LastRefresh: made}
	for _, c := range []struct {
		report Report
		after  time.Duration
		want   string
	}{
		{current, time.Second, "active, last called 0s ago"},
		{current, validity, "active, last called 0s ago (as reported 45s ago)"},
		{current, time.Minute, "gone, last heard from 1m0s ago"},
		{firstRelease, time.Minute, "active, last called 0s ago (as reported 1m0s ago)"},
		{firstRelease, 2 * time.Minute, "gone, last heard from 2m0s ago"},
		{current.stopped(made), time.Hour, "stopped 1h0m0s ago"},
	} {
		now := made.Add(c.after)
		r, runs := c.report.AsOf(now), strings.HasPrefix(c.want, "active")
		if got := r.headline(now); got != c.want || r.Active != runs || (r.Check() == nil) != runs || (c.report.Staleness(now) == "") != runs {
			t.Errorf("got %q, active %t and the check %v; want %q", got, r.Active, r.Check(), c.want)
		}
	}
}

func TestHavingNoGroupsFailsTheCheckOnlyIfSomeWereConfigured(t *testing.T) {
	scales := loader.Status{Name: "p", State: loader.Active, Exports: []string{abi.ExportGroups, abi.ExportDelete}}
	lists := loader.Status{Name: "p", State: loader.Active, Exports: []string{abi.ExportGroups}}
	warning := diagnose.Problem{Severity: diagnose.Warning, Plugin: "p", Topic: diagnose.PluginWarning}
	for what, c := range map[string]struct {
		plugin   loader.Status
		problems []diagnose.Problem
		groups   []diagnose.GroupStatus
		flags    bool
		want     bool
	}{
		"nothing configured":                {plugin: scales},
		"flags":                             {plugin: scales, flags: true, want: true},
		"flags and a group":                 {plugin: scales, flags: true, groups: []diagnose.GroupStatus{{}}},
		"flags while a plugin loads":        {plugin: loader.Status{State: loader.Loading}, flags: true},
		"settings that find nothing":        {plugin: scales, problems: []diagnose.Problem{warning}, want: true},
		"a warning of one that only lists":  {plugin: lists, problems: []diagnose.Problem{warning}},
		"flags, and an error that says why": {plugin: scales, problems: []diagnose.Problem{{Severity: diagnose.Error}}, flags: true, want: true},
	} {
		r := NewReport(diagnose.Report{Ready: true, Active: true, Groups: c.groups}, []loader.Status{c.plugin}, c.problems)
		r.ExpectGroups(c.flags)
		if r.NoGroups != c.want || strings.Contains(fmt.Sprint(r.Check()), "there is an error") != c.want {
			t.Errorf("%s: NoGroups is %t, and the check %v", what, r.NoGroups, r.Check())
		}
	}
}
