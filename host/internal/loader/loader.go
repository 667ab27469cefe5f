package loader

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/wasm/module"
	"github.com/motley/motley/sdk/abi"
)

// Loader is one plugin name. It decides which revision runs under it.
type Loader struct {
	manager *Manager
	name    string
	// lifetime is the process's. A trial's own context ends sooner.
	lifetime context.Context
	// placed is closed, by place, once its first revision has had its chance to reserve memory.
	placed chan struct{}
	place  func()

	// Guarded by the manager's lock.
	next    source.Plugin
	hasNext bool
	// retryNow skips the pause before the next trial.
	retryNow bool
	working  bool
	tried    bool
	// awaited is set while the plugin does not run, and a rolling update should wait for it.
	awaited bool
	// trying is the module of the trial under way, and abort ends that.
	trying string
	abort  context.CancelFunc
	status Status
	active *running // the one that status describes
	// publishedAt is when status was last published, which a trial under way does first.
	publishedAt time.Time

	// Used by the Loader's goroutine alone.
	running    *running
	rejections map[string]*rejection // by fingerprint
	lastGood   lastGood
	// passed holds the fingerprints of the last few revisions that ran in this process.
	passed []string
	// firstRecorded holds the fingerprint that the ledger had before the first of them, once that is known.
	firstRecorded []string
}

// running is a revision that passed its trial.
type running struct {
	fingerprint string
	precedence  int
	family      string
	source      string
	digest      string
	imageDigest string
	signedBy    []string
	order       int
	description abi.Description
	// module returns nil until a plugin that is loaded on demand is needed.
	module func() *module.Module
}

func (l *Loader) reconcile(ctx context.Context, plugin source.Plugin) {
	if len(plugin.Candidates) == 0 {
		l.stop("removed")
		l.dropRejections(nil)
		return
	}
	wanted := plugin.Candidates[0]
	l.resume(ctx, plugin)
	for i, c := range plugin.Candidates {
		if c.Pulling || (i > 0 && l.running == nil && !l.mayStartInstead(c, wanted)) {
			break
		}
		if l.settle(ctx, c, wanted) || ctx.Err() != nil {
			break
		}
		// To take a module away withdraws it, even if what is left cannot run.
		if l.running != nil && (c.Withdrawn && c.Family == l.running.family || c.Precedence < l.running.precedence && l.rejections[c.Fingerprint].pause == 0) {
			l.stop("removed")
		}
		// A bad update changes nothing: only a plugin that does not run from this source looks at the next.
		if l.running != nil && l.running.precedence >= c.Precedence {
			break
		}
	}
	l.dropRejections(plugin.Candidates)
	l.releaseRejectedIfShort()
	// A start waits a moment for a registry, unless the last good revision already serves.
	awaitsImage := wanted.Pulling && !wanted.PullIsSlow && l.running == nil
	l.publish(wanted, ctx.Err() == nil && !awaitsImage)
}

// settle reports whether c is what runs now, trying it if need be.
func (l *Loader) settle(ctx context.Context, c, wanted source.Candidate) bool {
	if isOff(c) {
		l.stop("turned off")
		return true
	}
	if l.running != nil && l.running.fingerprint == c.Fingerprint {
		l.running.precedence, l.running.source, l.running.imageDigest = c.Precedence, c.Source, c.Module.ImageDigest()
		return true
	}
	r := l.rejections[c.Fingerprint]
	if r == nil || r.isDue(l.manager.Host.Now()) {
		l.publish(wanted, false)
		r = cmp.Or(r, &rejection{})
		err := l.try(ctx, c, &r.compiled)
		if err == nil || ctx.Err() != nil {
			delete(l.rejections, c.Fingerprint)
			r.release()
			return err == nil
		}
		l.reject(c, r, err)
	}
	if !slices.Equal(r.told, c.Objects) {
		r.told = c.Objects
		l.manager.Announce(Verdict{Objects: c.Objects, Message: "Plugin " + l.name + " is rejected: " + r.cause})
	}
	return false
}

// moduleOf tells the modules of two snapshots apart. It is empty where none is wanted.
func moduleOf(plugin source.Plugin) string {
	if len(plugin.Candidates) == 0 || isOff(plugin.Candidates[0]) || plugin.Candidates[0].Module == nil {
		return ""
	}
	return plugin.Candidates[0].Module.Digest
}

func isOff(c source.Candidate) bool { return c.Err == nil && c.Spec.Off }

// stop also ends the last good revision's claim to run: the operator has withdrawn it.
func (l *Loader) stop(why string) {
	if !l.lastGood.superseded || l.running != nil {
		l.manager.Provider.Remove(l.name)
		l.warnAboutCache(l.manager.Cache.Drop(l.name))
	}
	if l.running != nil {
		l.manager.Host.Log.Info("plugin "+why, "plugin", l.name)
	}
	l.running, l.lastGood = nil, lastGood{superseded: true}
}

func (l *Loader) warnAboutCache(err error) {
	if err != nil {
		l.manager.Host.Log.Warn("the plugin's copy in the cache directory is not up to date", "plugin", l.name, "cause", err)
	}
}
