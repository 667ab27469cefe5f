package loader

import (
	"cmp"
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
	// unpulled is set if that is because a registry has not delivered its image.
	unpulled bool
	// It is looked for again when the wanted revision changes, or at searchAt.
	searchedFor string
	searchAt    time.Time
	// pause grows while a search fails in a way that may pass.
	pause time.Duration
}

// resume starts the last good revision where the wanted one is another. The wanted one is then
// tried as an update, so a trial that it failed before the restart is no easier after it.
func (l *Loader) resume(ctx context.Context, plugin source.Plugin) {
	last, wanted, now := &l.lastGood, plugin.Candidates[0], l.manager.Host.Now()
	if last.superseded || isOff(wanted) {
		return
	}
	revisions := l.lastGoodRevisions(wanted)
	if len(revisions) == 0 {
		return
	}
	newest := revisions[0]
	if newest.Fingerprint == last.fingerprint && last.searchedFor == wanted.Fingerprint && now.Before(last.searchAt) {
		return
	}
	pause := min(max(2*last.pause, firstRetrial), longestRetrial)
	*last = lastGood{fingerprint: newest.Fingerprint, digest: newest.Digest, searchedFor: wanted.Fingerprint, searchAt: now.Add(longestRetrial)}
	if len(revisions) == 1 && newest.Fingerprint == wanted.Fingerprint {
		return
	}
	for _, revision := range revisions {
		c, err := plugin.Earlier(ctx, revision, l.manager.Cache)
		if err != nil {
			last.whyNot = cmp.Or(last.whyNot, causeOf(err))
			last.unpulled = last.unpulled || errors.Is(err, source.ErrUnpulled)
			if !errors.Is(err, source.ErrNotFound) {
				last.pause, last.searchAt = pause, l.manager.Host.Now().Add(pause)
			}
			continue
		}
		if l.settle(ctx, c, wanted) || ctx.Err() != nil {
			return
		}
		if r := l.rejections[c.Fingerprint]; r != nil {
			last.whyNot = cmp.Or(last.whyNot, "it is rejected too: "+r.cause)
		}
	}
}

// lastGoodRevisions lists the revision that the ledger names, and before it one that this pod has accepted since.
// Only a replica in charge writes the ledger, so it falls behind while Cluster Autoscaler is away.
func (l *Loader) lastGoodRevisions(wanted source.Candidate) (revisions []source.Accepted) {
	m := l.manager
	record, recorded := m.Provider.LastGood(l.name)
	fingerprint := record.Fingerprint
	if fingerprint != wanted.Fingerprint && m.Provider.KnowsLastGood() {
		if own, ok := m.Cache.Accepted(l.name); ok && own.Fingerprint != fingerprint && slices.Contains(own.Follows, fingerprint) {
			revisions = append(revisions, own)
		}
	}
	if recorded {
		revisions = append(revisions, source.Accepted{Fingerprint: fingerprint, Digest: record.Digest, ImageDigest: record.ImageDigest})
	}
	return revisions
}

// noteFirstRecorded comes before a trial. Where the ledger is not written, a later start finds what this one found.
func (l *Loader) noteFirstRecorded() {
	if p := l.manager.Provider; l.firstRecorded == nil && p.KnowsLastGood() {
		recorded, _ := p.LastGood(l.name)
		l.firstRecorded = []string{recorded.Fingerprint}
	}
}

// keep copies a revision that has passed its trial into the cache, with what a later start needs to tell that it is newer than the ledger's.
func (l *Loader) keep(c source.Candidate, digest string) {
	const mostPassed = 16
	m := l.manager
	// The ledger may yet turn out to reject this one, and to name the one in the cache.
	if m.Provider.KnowsLastGood() {
		// A standby has read the ledger only once, so it may by now name any revision that has run here.
		recorded, _ := m.Provider.LastGood(l.name)
		follows := slices.Concat(l.firstRecorded, []string{recorded.Fingerprint}, l.passed)
		l.warnAboutCache(m.Cache.Keep(c, source.Accepted{Fingerprint: c.Fingerprint, Digest: digest, ImageDigest: c.Module.ImageDigest(), Follows: follows}))
	}
	l.passed = append(l.passed[max(len(l.passed)+1-mostPassed, 0):], c.Fingerprint)
}

// mayStartInstead reports whether a lower source's revision may start where the wanted one is rejected and none runs.
// It must have the wanted settings, and the module that last served, if one is known.
func (l *Loader) mayStartInstead(c, wanted source.Candidate) bool {
	if !wanted.SharesManifest(c) || c.Module == nil || !l.manager.Provider.KnowsLastGood() {
		return false
	}
	revisions := l.lastGoodRevisions(wanted)
	if len(revisions) == 0 {
		return true
	}
	file, err := l.manager.Host.Engine.Inspect(c.Module.Name, c.Module.Bytes())
	return err == nil && slices.ContainsFunc(revisions, func(r source.Accepted) bool { return r.Digest == file.Digest })
}

// explain says why no earlier revision stands in for a rejected one, if one was known.
func (g lastGood) explain() string {
	if g.whyNot == "" {
		return ""
	}
	return fmt.Sprintf("The last good one, with the digest %.12s, cannot serve: %s.", text.Line(g.digest, longestCause), g.whyNot)
}

func (m *Manager) hasServed(name string) bool {
	_, known := m.Provider.LastGood(name)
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
