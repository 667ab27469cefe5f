package loader

import (
	"maps"
	"reflect"
	"slices"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/source"
)

// publish makes what the Loader's goroutine knows visible to Report. done is false while a trial is to follow.
func (l *Loader) publish(wanted source.Candidate, done bool) {
	status := Status{Name: l.name, State: Loading, Source: wanted.Source, Order: wanted.Spec.Order, whyNone: l.lastGood.explain(), ignored: wanted.Spec.Ignored}
	status.Image = wanted.Image()
	if wanted.Stale != nil {
		status.PullFailure = causeOf(wanted.Stale)
	}
	if len(wanted.Objects) > 0 {
		status.ConfigMaps = map[string]string{}
	}
	for _, object := range wanted.Objects {
		status.ConfigMaps[object.Name] = object.ResourceVersion
	}
	if r := l.running; r != nil {
		status.ActiveSource, status.ActiveDigest, status.Order = r.source, r.digest, r.order
		status.Version, status.Prefixes, status.Exports = r.description.Version, r.description.Prefixes, r.description.Exports
		status.ImageDigest, status.SignedBy = r.imageDigest, r.signedBy
		if r.fingerprint == wanted.Fingerprint {
			status.State, status.WantedDigest = Active, r.digest
		}
	}
	if r := l.rejections[wanted.Fingerprint]; r != nil {
		status.State, status.WantedDigest, status.Rejection, status.Overrule = Rejected, r.digest, r.cause, r.overrule
	} else if isOff(wanted) {
		status.State = Off
	}
	awaited := l.running == nil && (!done || l.awaitsRegistry(wanted))

	m := l.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	l.active, l.awaited, l.publishedAt = l.running, awaited, m.Host.Now()
	if !reflect.DeepEqual(l.status, status) || (done && !l.tried) {
		l.status, l.tried = status, l.tried || done
		m.Changed()
	}
}

// Report describes the plugins by name, and what is wrong with them and their sources.
func (m *Manager) Report() ([]Status, []diagnose.Problem) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var statuses []Status
	var problems []diagnose.Problem
	for _, p := range m.problems {
		problems = append(problems, diagnose.Problem{Severity: diagnose.Error, Cause: p.Cause, Fix: p.Fix})
	}
	for _, name := range slices.Sorted(maps.Keys(m.loaders)) {
		l := m.loaders[name]
		status := l.status
		if l.active != nil {
			loaded := l.active.module()
			status.OnDemand = loaded == nil
			if loaded != nil {
				status.LargestInstance = loaded.LargestInstance()
			}
		}
		statuses = append(statuses, status)
		if problem, ok := status.problem(m.Host.Now().Sub(l.publishedAt)); ok && !m.incomplete {
			problems = append(problems, problem)
		}
		for _, cause := range status.ignored {
			problems = append(problems, diagnose.Problem{Severity: diagnose.Warning, Plugin: name, Cause: cause, Fix: "Remove one of the two."})
		}
	}
	return statuses, problems
}
