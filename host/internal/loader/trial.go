package loader

import (
	"cmp"
	"context"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/wasm/module"
	"github.com/motley/motley/host/internal/wasm/sandbox"
)

// compiled is what is known of a candidate's module so far.
type compiled struct {
	digest string
	code   *sandbox.Module
}

func (c *compiled) release() {
	if c.code != nil {
		c.code.Release()
		c.code = nil
	}
}

// try makes c the running revision if it passes its trial. It leaves in known what it learns on the way.
func (l *Loader) try(ctx context.Context, c source.Candidate, known *compiled) error {
	if c.Module != nil {
		known.digest = cmp.Or(known.digest, c.Module.Digest)
	}
	if c.Err != nil {
		return c.Err
	}
	next := &running{fingerprint: c.Fingerprint, precedence: c.Precedence, family: c.Family, source: c.Source, order: c.Spec.Order}
	next.imageDigest, next.signedBy = c.Module.ImageDigest(), c.SignedBy
	var revision backend.Revision
	outcome := "loaded"
	if c.OnDemand == nil {
		if l.running == nil && !c.Module.Bundled() {
			l.yieldToServed(ctx)
		}
		var serving *module.Module
		if l.running != nil {
			serving = l.running.module()
		}
		opened, err := l.manager.open(ctx, c, known, l.running != nil, serving)
		l.place()
		if err != nil {
			return err
		}
		revision, next.description = opened.Revision(c.Family, c.Spec), opened.Description
		next.module = func() *module.Module { return opened }
	} else {
		digest, err := c.Module.DigestOnDemand()
		if err != nil {
			return err
		}
		deferred := newOnDemand(l.lifetime, l.manager, c)
		revision, next.description = deferred.revision(), *c.OnDemand
		next.module, known.digest, outcome = deferred.module.Load, digest, "will be loaded on demand"
	}
	revision.Fingerprint, revision.Digest, next.digest = c.Fingerprint, known.digest, known.digest
	revision.ImageDigest = next.imageDigest
	l.noteFirstRecorded()
	if err := l.manager.install(ctx, revision); err != nil {
		return err
	}
	l.running, l.lastGood = next, lastGood{superseded: true}
	l.keep(c, known.digest)
	facts := []any{"plugin", l.name, "version", next.description.Version, "source", c.Source, "digest", known.digest}
	if next.imageDigest != "" {
		facts = append(facts, "imageDigest", next.imageDigest) // It is the way back once the tag has moved on.
	}
	l.manager.Host.Log.Info("plugin "+outcome, facts...)
	l.manager.Announce(Verdict{Objects: c.Objects, Accepted: true, Message: "Plugin " + l.name + " is loaded, with the digest " + known.digest})
	return nil
}

// open compiles c's module unless known has it, and starts it with c's settings. serving is the module that it is to replace, if any.
func (m *Manager) open(ctx context.Context, c source.Candidate, known *compiled, preferred bool, serving *module.Module) (*module.Module, error) {
	if known.code == nil {
		if err := c.Module.Build(ctx); err != nil {
			return nil, err
		}
		file, err := m.Host.Engine.Inspect(c.Module.Name, c.Module.Bytes())
		if err != nil {
			return nil, err
		}
		known.digest = file.Digest
		if err := c.CheckDigest(known.digest); err != nil {
			return nil, err
		}
		file.Preferred = preferred || c.Module.Bundled() || m.hasServed(c.Name)
		file.AtStart = !m.Provider.Ready()
		if known.code, err = m.Host.Engine.Compile(ctx, file); err != nil {
			return nil, err
		}
	}
	return m.Host.OpenUpdate(ctx, c.Name, known.code, c.Spec, serving)
}
