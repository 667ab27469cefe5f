package plugin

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

	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/provider"
	"github.com/motley/motley/host/internal/sandbox"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/text"
)

const (
	firstRetrial   = 5 * time.Second
	longestRetrial = time.Minute
	longestCause   = 4000
)

// slot is one plugin name and the revisions that were tried under it.
type slot struct {
	manager *Manager
	name    string

	// Guarded by the manager's lock.
	next    []source.Candidate
	hasNext bool
	working bool
	tried   bool
	status  Status
	module  *Module // the one that status calls active
	// publishedAt is when status was last published, which a trial under way does first.
	publishedAt time.Time

	// Used by the slot's goroutine alone.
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
	module      *Module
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

func (s *slot) reconcile(ctx context.Context, candidates []source.Candidate) {
	if len(candidates) == 0 {
		s.stop("removed")
	}
	for _, c := range candidates {
		if s.settle(ctx, c, candidates[0]) || ctx.Err() != nil {
			break
		}
		// To take a module away withdraws it, even if what is left cannot run.
		if s.running != nil && (c.Withdrawn && c.Family == s.running.family || c.Layer < s.running.layer && s.rejections[c.Fingerprint].pause == 0) {
			s.stop("removed")
		}
		// A bad update changes nothing: only a plugin that does not run from this layer falls back on the next.
		if s.running != nil && s.running.layer >= c.Layer {
			break
		}
	}
	maps.DeleteFunc(s.rejections, func(fingerprint string, r *rejection) bool {
		obsolete := !slices.ContainsFunc(candidates, func(c source.Candidate) bool { return c.Fingerprint == fingerprint })
		if obsolete && r.code != nil {
			r.code.Release()
		}
		return obsolete
	})
	if len(candidates) > 0 {
		s.publish(candidates[0], true)
	}
}

// settle reports whether c is what runs now, trying it if need be.
func (s *slot) settle(ctx context.Context, c, wanted source.Candidate) bool {
	if c.Err == nil && c.Spec.Off {
		s.stop("turned off")
		return true
	}
	if s.running != nil && s.running.fingerprint == c.Fingerprint {
		s.running.layer, s.running.source = c.Layer, c.Source
		return true
	}
	now := s.manager.Host.Now
	r := s.rejections[c.Fingerprint]
	if r == nil || (r.pause > 0 && !now().Before(r.retryAt)) {
		s.publish(wanted, false)
		r = cmp.Or(r, &rejection{})
		err := s.try(ctx, c, r)
		if err == nil || ctx.Err() != nil {
			if delete(s.rejections, c.Fingerprint); r.code != nil {
				r.code.Release()
			}
			return err == nil
		}
		s.reject(c, r, err)
	}
	if !slices.Equal(r.told, c.Objects) {
		r.told = c.Objects
		s.manager.Announce(Verdict{Objects: c.Objects, Message: "Plugin " + s.name + " is rejected: " + r.cause})
	}
	return false
}

func (s *slot) reject(c source.Candidate, r *rejection, err error) {
	first := r.cause == ""
	r.cause = text.Line(strings.ReplaceAll(err.Error(), "\n", "; "), longestCause)
	if r.pause = min(max(2*r.pause, firstRetrial), longestRetrial); !errors.Is(err, provider.ErrTryAgain) {
		r.pause = 0
	}
	r.retryAt = s.manager.Host.Now().Add(r.pause)
	if s.rejections == nil {
		s.rejections = map[string]*rejection{}
	}
	if s.rejections[c.Fingerprint] = r; first {
		s.manager.Host.Log.Error("plugin rejected", "plugin", s.name, "source", c.Source, "cause", r.cause)
	}
}

// try leaves in r what it learns on the way.
func (s *slot) try(ctx context.Context, c source.Candidate, r *rejection) error {
	if c.Module != nil {
		r.digest = cmp.Or(r.digest, c.Module.Digest)
	}
	if c.Err != nil {
		return c.Err
	}
	module, err := s.open(ctx, c, r)
	if err != nil {
		return err
	}
	if err := s.manager.Provider.Install(ctx, module.Revision(c.Family, c.Spec)); err != nil {
		module.Close()
		return err
	}
	s.running = &running{c.Fingerprint, c.Layer, c.Family, c.Source, r.digest, c.Spec.Order, module}
	s.manager.Host.Log.Info("plugin loaded", "plugin", s.name, "version", module.Description.Version, "source", c.Source, "digest", r.digest)
	s.manager.Announce(Verdict{Objects: c.Objects, Accepted: true, Message: "Plugin " + s.name + " is loaded, with the digest " + r.digest})
	return nil
}

func (s *slot) open(ctx context.Context, c source.Candidate, r *rejection) (*Module, error) {
	host := s.manager.Host
	crew := host.Threads.NewCrew(1)
	crew.Begin()
	defer crew.End()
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
		defer func() { s.manager.work.Go(debug.FreeOSMemory) }()
		if r.code, err = host.Engine.Compile(wasm); err != nil {
			return nil, err
		}
	}
	return host.Open(ctx, s.name, r.code, c.Spec)
}

func (s *slot) stop(why string) {
	if s.running != nil {
		s.running = nil
		s.manager.Provider.Remove(s.name)
		s.manager.Host.Log.Info("plugin "+why, "plugin", s.name)
	}
}

func (s *slot) publish(wanted source.Candidate, done bool) {
	status := Status{Name: s.name, State: Loading, Source: wanted.Source, Order: wanted.Spec.Order}
	if len(wanted.Objects) > 0 {
		status.ConfigMaps = map[string]string{}
	}
	for _, object := range wanted.Objects {
		status.ConfigMaps[object.Name] = object.ResourceVersion
	}
	var module *Module
	if r := s.running; r != nil {
		status.ActiveSource, status.ActiveDigest, status.Order = r.source, r.digest, r.order
		module = r.module
		status.Version, status.Prefixes, status.Exports = module.Description.Version, module.Description.Prefixes, module.Description.Exports
		if r.fingerprint == wanted.Fingerprint {
			status.State, status.WantedDigest = Active, r.digest
		}
	}
	if r := s.rejections[wanted.Fingerprint]; r != nil {
		status.State, status.WantedDigest, status.Rejection = Rejected, r.digest, r.cause
	} else if wanted.Err == nil && wanted.Spec.Off {
		status.State = Off
	}

	m := s.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.module, s.publishedAt = module, m.Host.Now(); !reflect.DeepEqual(s.status, status) || (done && !s.tried) {
		s.status, s.tried = status, s.tried || done
		m.Changed()
	}
}
