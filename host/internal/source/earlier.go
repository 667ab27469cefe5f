package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/manifest"
)

const (
	keptTimeout = 10 * time.Second
	// mostKept is well above what push keeps. Each manifest is tried with each module.
	mostKept = 10
)

// ErrNotFound is for an earlier revision that cannot be put together, or may not run as things stand.
var ErrNotFound = errors.New("its files are gone, its settings have changed since, or they come from another source than a manifest that cannot be read")

// Earlier puts the revision with this fingerprint together again, from what the sources, the cache and push still have.
//
// Whoever can write ConfigMaps may have chosen the fingerprint. So every file has the trust of the source
// that it came from, the result passes the same checks as any candidate, and the only trusted manifest
// on offer is the one that the operator has in place now.
func (p Plugin) Earlier(ctx context.Context, fingerprint string, cache *Cache) (Candidate, error) {
	manifests, modules := cache.read(p.Candidates[0].Name)
	modules = append(p.pulledModules(), modules...)
	if c, ok := p.combine(fingerprint, manifests, modules); ok {
		return c, nil
	}
	kept, err := p.kept(ctx)
	if err != nil {
		return Candidate{}, fmt.Errorf("the revisions that push keeps cannot be read: %w", err)
	}
	for _, k := range kept {
		origin := "ConfigMap " + k.ConfigMap
		if len(k.Manifest) > 0 {
			manifests = append(manifests, parseManifest(newFile(manifestKey, k.Manifest, origin, configMapLayer)))
		}
		if len(k.Module) > 0 {
			modules = append(modules, newFile(k.ModuleFile, k.Module, origin, configMapLayer).signedWith(k.Signatures))
		}
	}
	if c, ok := p.combine(fingerprint, manifests, modules); ok {
		return c, nil
	}
	if c, ok := p.pullEarlier(ctx, fingerprint, manifests); ok {
		return c, nil
	}
	if len(p.opts.Keys) > 0 {
		return Candidate{}, fmt.Errorf("no trusted key has signed it, %w", ErrNotFound)
	}
	return Candidate{}, ErrNotFound
}

func (p Plugin) pulledModules() (modules []*File) {
	for _, c := range p.Candidates {
		if c.Module != nil && c.Module.layer.pulled {
			modules = append(modules, c.Module)
		}
	}
	return modules
}

// pullEarlier tries the images that earlier manifests name, since push keeps no copy of those.
// It waits for the wanted image's turn, so that a registry that hangs cannot delay a start.
func (p Plugin) pullEarlier(ctx context.Context, fingerprint string, manifests []*manifestFile) (Candidate, bool) {
	wanted := p.Candidates[0]
	if wanted.Pulling {
		return Candidate{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, keptTimeout)
	defer cancel()
	for _, written := range manifests {
		if !written.namesImage() || (wanted.manifest.namesImage() && wanted.manifest.parsed.Image == written.parsed.Image) {
			continue
		}
		from, err := written.parsed.ResolveImage(&p.opts.Host, wanted.Name, written.layer.trusted)
		if err != nil {
			continue
		}
		space := imageRoom(written.layer, p.opts.MemoryLimit)
		image, err := p.opts.puller().Pull(ctx, from, nil, func(bytes int64) error { return space.take("its module", bytes) })
		if err != nil {
			continue
		}
		if c, ok := p.combine(fingerprint, []*manifestFile{written}, []*File{pulledFile(wanted.Name, from, image, written.layer)}); ok {
			return c, true
		}
	}
	return Candidate{}, false
}

// kept returns what push has kept of the plugin, and of the one whose module it runs.
func (p Plugin) kept(ctx context.Context) ([]Kept, error) {
	wanted := p.Candidates[0]
	if wanted.Precedence < configMapLayer.precedence {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, keptTimeout)
	defer cancel()
	var all []Kept
	for _, name := range slices.Compact([]string{wanted.Name, wanted.Family}) {
		if manifest.CheckName(name) != nil {
			continue
		}
		configMaps, err := ListConfigMaps(ctx, p.opts.Cluster.ConfigMaps(p.opts.Namespace), RevisionOfLabel, name)
		if err != nil {
			return nil, err
		}
		kept := ReadKept(configMaps)
		all = append(all, kept[:min(len(kept), mostKept)]...)
	}
	return all, nil
}

// combine tries each manifest with each module, those in the sources before the copies.
func (p Plugin) combine(fingerprint string, manifestCopies []*manifestFile, moduleCopies []*File) (Candidate, bool) {
	wanted := p.Candidates[0]
	operators, _ := p.held.where(func(l layer) bool { return l.trusted }).candidate(wanted.Name, p.opts)
	manifests := append([]*manifestFile{wanted.manifest}, manifestCopies...)
	if operators.unreadable == nil {
		manifests = append(manifests, operators.manifest)
	}
	for _, written := range manifests {
		if !wanted.admits(written, operators) {
			continue
		}
		family := wanted.Name
		if written != nil && written.parsed.Module != "" {
			family = written.parsed.Module
		}
		for _, module := range append(p.held.modules(family), moduleCopies...) {
			files := stack{{module.layer, deliveries{family: {module: module}}}}
			if written != nil {
				files = append(files, holdings{written.layer, deliveries{wanted.Name: {manifest: written}}})
			}
			c, _ := files.candidate(wanted.Name, p.opts)
			// To take a file out of a source withdraws it, also for a start that follows.
			withdrawn := c.Precedence > wanted.Precedence || (wanted.Withdrawn && family == wanted.Family)
			if c.Fingerprint == fingerprint && c.Err == nil && !c.Spec.Off && !withdrawn {
				return c, true
			}
		}
	}
	return Candidate{}, false
}

// admits reports whether a manifest, or nil for none, may stand in for that of the wanted revision.
func (c Candidate) admits(written *manifestFile, operators Candidate) bool {
	switch {
	case written == nil:
		return operators.manifest == nil && operators.unreadable == nil
	case written.err != nil:
		return false
	case c.unreadable != nil:
		return written.layer == *c.unreadable && !written.layer.trusted
	default:
		return true
	}
}

func (s stack) modules(name string) []*File {
	var modules []*File
	for _, h := range s {
		if d := h.deliveries[name]; d != nil && d.module != nil {
			modules = append(modules, d.module)
		}
	}
	return modules
}
