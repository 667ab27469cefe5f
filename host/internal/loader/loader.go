package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/text"
	"github.com/motley/motley/host/internal/wasm/module"
	"github.com/motley/motley/host/internal/wasm/sandbox"
)

const (
	firstRetrial   = 5 * time.Second
	longestRetrial = time.Minute
	longestCause   = 4000
)

// Loader is one plugin name and the revisions that were tried under it.
type Loader struct {
	manager *Manager
	name    string

	// Guarded by the manager's lock.
	next    []source.Candidate
	hasNext bool
	// retryNow skips the pause before the next trial.
	retryNow bool
	working  bool
	tried    bool
	status   Status
	module   *module.Module // the one that status calls active
	// publishedAt is when status was last published, which a trial under way does first.
	publishedAt time.Time

	// Used by the Loader's goroutine alone.
	running    *running
	rejections map[string]*rejection // by fingerprint
}

type running struct {
	fingerprint string
	layer       source.Layer
	family      string
	source      string
	digest      string
	order       int
	module      *module.Module
}

type rejection struct {
	cause   string
	digest  string
	pause   time.Duration // zero if another trial would end the same way
	retryAt time.Time
	told    []corev1.ObjectReference
	// code is kept, so that another trial or a corrected manifest needs no compile.
	code *sandbox.Module
}

func (l *Loader) reconcile(ctx context.Context, candidates []source.Candidate) {
	if len(candidates) == 0 {
		l.stop("removed")
	}
	for _, c := range candidates {
		if l.settle(ctx, c, candidates[0]) || ctx.Err() != nil {
			break
		}
		// To take a module away withdraws it, even if what is left cannot run.
		if l.running != nil && (c.Withdrawn && c.Family == l.running.family || c.Layer < l.running.layer && l.rejections[c.Fingerprint].pause == 0) {
			l.stop("removed")
		}
		// A bad update changes nothing: only a plugin that does not run from this layer falls back on the next.
		if l.running != nil && l.running.layer >= c.Layer {
			break
		}
	}
	maps.DeleteFunc(l.rejections, func(fingerprint string, r *rejection) bool {
		obsolete := !slices.ContainsFunc(candidates, func(c source.Candidate) bool { return c.Fingerprint == fingerprint })
		if obsolete && r.code != nil {
			r.code.Release()
		}
		return obsolete
	})
	if len(candidates) > 0 {
		l.publish(candidates[0], true)
	}
}

// settle reports whether c is what runs now, trying it if need be.
func (l *Loader) settle(ctx context.Context, c, wanted source.Candidate) bool {
	if c.Err == nil && c.Spec.Off {
		l.stop("turned off")
		return true
	}
	if l.running != nil && l.running.fingerprint == c.Fingerprint {
		l.running.layer, l.running.source = c.Layer, c.Source
		return true
	}
	now := l.manager.Host.Now
	r := l.rejections[c.Fingerprint]
	if r == nil || (r.pause > 0 && !now().Before(r.retryAt)) {
		l.publish(wanted, false)
		r = cmp.Or(r, &rejection{})
		err := l.try(ctx, c, r)
		if err == nil || ctx.Err() != nil {
			delete(l.rejections, c.Fingerprint)
			if r.code != nil {
				r.code.Release()
			}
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

func (l *Loader) reject(c source.Candidate, r *rejection, err error) {
	first := r.cause == ""
	r.cause = text.Line(strings.ReplaceAll(err.Error(), "\n", "; "), longestCause)
	r.pause = min(max(2*r.pause, firstRetrial), longestRetrial)
	if !errors.Is(err, backend.ErrTryAgain) {
		r.pause = 0
	}
	r.retryAt = l.manager.Host.Now().Add(r.pause)
	if l.rejections == nil {
		l.rejections = map[string]*rejection{}
	}
	l.rejections[c.Fingerprint] = r
	if first {
		l.manager.Host.Log.Error("plugin rejected", "plugin", l.name, "source", c.Source, "cause", r.cause)
	}
}

// try leaves in r what it learns on the way.
func (l *Loader) try(ctx context.Context, c source.Candidate, r *rejection) error {
	if c.Module != nil {
		r.digest = cmp.Or(r.digest, c.Module.Digest)
	}
	if c.Err != nil {
		return c.Err
	}
	opened, err := l.open(ctx, c, r)
	if err != nil {
		return err
	}
	revision := opened.Revision(c.Family, c.Spec)
	revision.Fingerprint, revision.Digest = c.Fingerprint, r.digest
	if err := l.manager.install(ctx, revision); err != nil {
		return err
	}
	l.running = &running{c.Fingerprint, c.Layer, c.Family, c.Source, r.digest, c.Spec.Order, opened}
	l.manager.Host.Log.Info("plugin loaded", "plugin", l.name, "version", opened.Description.Version, "source", c.Source, "digest", r.digest)
	l.manager.Announce(Verdict{Objects: c.Objects, Accepted: true, Message: "Plugin " + l.name + " is loaded, with the digest " + r.digest})
	return nil
}

func (l *Loader) open(ctx context.Context, c source.Candidate, r *rejection) (*module.Module, error) {
	host := l.manager.Host
	if r.code == nil {
		wasm, err := pack.Unpack(c.Module.Name, c.Module.Data)
		if err != nil {
			return nil, err
		}
		r.digest = pack.Digest(wasm)
		if c.SHA256 != "" && c.SHA256 != r.digest && c.SHA256 != c.Module.Digest {
			return nil, fmt.Errorf("the module's digest is %s, but the manifest's sha256 is %s", r.digest, c.SHA256)
		}
		// A compile leaves far more garbage than Motley otherwise holds.
		defer func() { l.manager.work.Go(debug.FreeOSMemory) }()
		if r.code, err = host.Engine.Compile(wasm); err != nil {
			return nil, err
		}
	}
	return host.Open(ctx, l.name, r.code, c.Spec)
}

func (l *Loader) stop(why string) {
	if l.running != nil {
		l.running = nil
		l.manager.Provider.Remove(l.name)
		l.manager.Host.Log.Info("plugin "+why, "plugin", l.name)
	}
}

func (l *Loader) publish(wanted source.Candidate, done bool) {
	status := Status{Name: l.name, State: Loading, Source: wanted.Source, Order: wanted.Spec.Order}
	if len(wanted.Objects) > 0 {
		status.ConfigMaps = map[string]string{}
	}
	for _, object := range wanted.Objects {
		status.ConfigMaps[object.Name] = object.ResourceVersion
	}
	var active *module.Module
	if r := l.running; r != nil {
		status.ActiveSource, status.ActiveDigest, status.Order = r.source, r.digest, r.order
		active = r.module
		status.Version, status.Prefixes, status.Exports = active.Description.Version, active.Description.Prefixes, active.Description.Exports
		if r.fingerprint == wanted.Fingerprint {
			status.State, status.WantedDigest = Active, r.digest
		}
	}
	if r := l.rejections[wanted.Fingerprint]; r != nil {
		status.State, status.WantedDigest, status.Rejection = Rejected, r.digest, r.cause
	} else if wanted.Err == nil && wanted.Spec.Off {
		status.State = Off
	}

	m := l.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	l.module, l.publishedAt = active, m.Host.Now()
	if !reflect.DeepEqual(l.status, status) || (done && !l.tried) {
		l.status, l.tried = status, l.tried || done
		m.Changed()
	}
}
