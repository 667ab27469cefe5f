package loader

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/text"
)

// lastGood is the revision that served before this process started.
type lastGood struct {
	// superseded is set once a revision has run in this process, or the plugin has been off.
	superseded bool
	// fingerprint and digest are empty if no such revision is known.
	fingerprint, digest string
	// whyNot says why it does not run.
	whyNot string
	// It is looked for again when the wanted revision changes, or at searchAt.
	searchedFor string
	searchAt    time.Time
}

// resume starts the last good revision where the wanted one is another. The wanted one is then
// tried as an update, so a trial that it failed before the restart is no easier after it.
func (l *Loader) resume(ctx context.Context, plugin source.Plugin) {
	last, wanted, now := &l.lastGood, plugin.Candidates[0], l.manager.Host.Now()
	if last.superseded || isOff(wanted) {
		return
	}
	fingerprint, digest, known := l.manager.Provider.LastGood(l.name)
	searched := fingerprint == last.fingerprint && last.searchedFor == wanted.Fingerprint && now.Before(last.searchAt)
	if !known || searched {
		return
	}
	*last = lastGood{fingerprint: fingerprint, digest: digest, searchedFor: wanted.Fingerprint, searchAt: now.Add(longestRetrial)}
	if fingerprint == wanted.Fingerprint {
		return
	}
	c, err := plugin.Earlier(ctx, fingerprint, l.manager.Cache)
	if err != nil {
		last.whyNot = causeOf(err)
		if !errors.Is(err, source.ErrNotFound) {
			last.searchAt = now.Add(firstRetrial)
		}
		return
	}
	if l.settle(ctx, c, wanted) {
		return
	}
	if r := l.rejections[fingerprint]; r != nil {
		last.whyNot = "it is rejected too: " + r.cause
	}
}

// mayStartInstead reports whether a lower source's revision may start where the wanted one is rejected and none runs.
// It must have the wanted settings, and the module that last served, if one is known.
func (l *Loader) mayStartInstead(c, wanted source.Candidate) bool {
	if !wanted.SharesManifest(c) || c.Module == nil || !l.manager.Provider.KnowsLastGood() {
		return false
	}
	_, digest, known := l.manager.Provider.LastGood(l.name)
	if !known {
		return true
	}
	file, err := l.manager.Host.Engine.Inspect(c.Module.Name, c.Module.Data)
	return err == nil && file.Digest == digest
}

// explain says why no earlier revision stands in for a rejected one, if one was known.
func (g lastGood) explain() string {
	if g.whyNot == "" {
		return ""
	}
	return fmt.Sprintf("The last good one, with the digest %.12s, cannot serve: %s.", text.Line(g.digest, longestCause), g.whyNot)
}

func (m *Manager) hasServed(name string) bool {
	_, _, known := m.Provider.LastGood(name)
	return known || m.Cache.Has(name)
}

// yieldToServed lets the plugins that served before a restart take their memory first, if this one did not.
// It runs on real time, like the compiles that it waits for.
func (l *Loader) yieldToServed(ctx context.Context) {
	const patience = 20 * time.Second
	m := l.manager
	if m.hasServed(l.name) {
		return
	}
	m.mu.Lock()
	others := slices.Collect(maps.Values(m.loaders))
	m.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, other := range others {
		if m.hasServed(other.name) {
			select {
			case <-other.placed:
			case <-ctx.Done():
			}
		}
	}
}
