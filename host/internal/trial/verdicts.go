package trial

import (
	"cmp"
	"maps"
	"slices"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/text"
)

const (
	mostVerdicts = 4 // for a plugin
	longestCause = 500
	mostPlugins  = 256
)

// Verdicts is which revisions were good, and which met an objection. The provider's lock guards it.
type Verdicts struct {
	plugins map[string]ledger.Plugin
	// own holds the revisions that this process judged, and accepted those that an operator has vouched for.
	own, accepted map[revisionKey]bool
	// withdrawn holds the plugins that were removed or turned off, and have not served since.
	withdrawn map[string]bool
}

type revisionKey struct{ plugin, fingerprint string }

func keyOf(rev *backend.Revision) revisionKey { return revisionKey{rev.Name, rev.Fingerprint} }

// NewVerdicts returns none.
func NewVerdicts() *Verdicts {
	return &Verdicts{plugins: map[string]ledger.Plugin{}, own: map[revisionKey]bool{}, accepted: map[revisionKey]bool{}, withdrawn: map[string]bool{}}
}

// Against returns the recorded objection to a revision, or nothing.
func (v *Verdicts) Against(rev *backend.Revision) string {
	for _, verdict := range v.plugins[rev.Name].Rejected {
		if verdict.Fingerprint == rev.Fingerprint {
			return verdict.Cause
		}
	}
	return ""
}

// Inherited returns another process's objection to a revision, which this one cannot judge again, or nothing.
func (v *Verdicts) Inherited(rev *backend.Revision) string {
	if v.own[keyOf(rev)] {
		return ""
	}
	return v.Against(rev)
}

// Accepted reports whether an operator has vouched for it.
func (v *Verdicts) Accepted(rev *backend.Revision) bool { return v.accepted[keyOf(rev)] }

// Reject records an objection.
func (v *Verdicts) Reject(rev *backend.Revision, objection string) {
	v.add(keyOf(rev), text.Line(objection, longestCause))
	v.own[keyOf(rev)] = true
}

// Pass withdraws any objection.
func (v *Verdicts) Pass(rev *backend.Revision) { v.remove(keyOf(rev)) }

// Accept overrules any objection, now or later, and reports whether there was one.
func (v *Verdicts) Accept(plugin, fingerprint string) bool {
	v.accepted[revisionKey{plugin, fingerprint}] = true
	return v.remove(revisionKey{plugin, fingerprint})
}

func (v *Verdicts) add(key revisionKey, cause string) {
	v.remove(key)
	p := v.plugins[key.plugin]
	if len(p.Rejected) >= mostVerdicts {
		v.remove(revisionKey{key.plugin, p.Rejected[0].Fingerprint})
		p = v.plugins[key.plugin]
	}
	p.Rejected = append(p.Rejected, ledger.Verdict{Fingerprint: key.fingerprint, Cause: cause})
	v.plugins[key.plugin] = p
}

func (v *Verdicts) remove(key revisionKey) bool {
	delete(v.own, key)
	p, ok := v.plugins[key.plugin]
	if !ok {
		return false
	}
	before := len(p.Rejected)
	p.Rejected = slices.DeleteFunc(p.Rejected, func(old ledger.Verdict) bool { return old.Fingerprint == key.fingerprint })
	v.plugins[key.plugin] = p
	return len(p.Rejected) < before
}

// Served records a revision as its plugin's last good one.
func (v *Verdicts) Served(rev *backend.Revision) {
	p := v.plugins[rev.Name]
	p.Fingerprint, p.Digest, p.ImageDigest = rev.Fingerprint, rev.Digest, rev.ImageDigest
	v.plugins[rev.Name] = p
	delete(v.withdrawn, rev.Name)
}

// Withdraw forgets a plugin's last good revision, so that no start brings back what the operator has removed or turned off.
func (v *Verdicts) Withdraw(plugin string) {
	v.withdrawn[plugin] = true
	if p, ok := v.plugins[plugin]; ok {
		p.Fingerprint, p.Digest, p.ImageDigest = "", "", ""
		v.plugins[plugin] = p
	}
}

// Of returns what is recorded of a plugin.
func (v *Verdicts) Of(plugin string) ledger.Plugin { return v.plugins[plugin] }

// Records returns what a successor must know. known says which plugins still exist, whose records come first.
func (v *Verdicts) Records(known func(plugin string) bool) map[string]ledger.Plugin {
	if len(v.plugins) > mostPlugins {
		maps.DeleteFunc(v.plugins, func(name string, _ ledger.Plugin) bool { return !known(name) })
	}
	return v.plugins
}

// Restore takes in a predecessor's records, beside what this process knows.
func (v *Verdicts) Restore(records map[string]ledger.Plugin) {
	for name, record := range records {
		p := v.plugins[name]
		if !v.withdrawn[name] && record.Fingerprint != "" {
			p.Fingerprint, p.Digest, p.ImageDigest = record.Fingerprint, record.Digest, record.ImageDigest
		}
		// What was inherited earlier and is no longer recorded has been accepted, or has passed.
		p.Rejected = slices.DeleteFunc(p.Rejected, func(old ledger.Verdict) bool { return !v.own[revisionKey{name, old.Fingerprint}] })
		v.plugins[name] = p
		for _, verdict := range record.Rejected {
			if key := (revisionKey{name, verdict.Fingerprint}); !v.own[key] && !v.accepted[key] {
				v.add(key, cmp.Or(text.Line(verdict.Cause, longestCause), "no cause was recorded"))
			}
		}
	}
}
