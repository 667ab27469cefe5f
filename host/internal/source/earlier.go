package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/manifest"
)

const (
	keptTimeout = 10 * time.Second
	// earlierPullTimeout is shorter than another pull's, since the plugin's next revision may be waiting behind it.
	earlierPullTimeout = 30 * time.Second
	// mostKept is well above what push keeps. Each manifest is tried with each module.
	mostKept = 10
)

// ErrNotFound is for an earlier revision that cannot be put together, or may not run as things stand.
var ErrNotFound = errors.New("its files are gone, its settings have changed since, or they come from another source than a manifest that cannot be read")

// Earlier puts a revision together again, from what the sources, the cache, push and the registries still have.
//
// Whoever can write ConfigMaps may have chosen the revision. So every file has the trust of the source
// that it came from, the result passes the same checks as any candidate, and the only trusted manifest
// on offer is the one that the operator has in place now.
func (p Plugin) Earlier(ctx context.Context, revision Accepted, cache *Cache) (Candidate, error) {
	wanted := p.Candidates[0]
	manifests, modules := cache.read(wanted.Name)
	modules = append(p.pulledModules(), modules...)
	if c, ok := p.combine(revision.Fingerprint, manifests, modules); ok {
		return c, nil
	}
	images := append(p.images(), p.imagesOf(wanted.Name, manifests...)...)
	for _, name := range slices.Compact([]string{wanted.Name, wanted.Family}) {
		kept, err := p.kept(ctx, name)
		if err != nil {
			return Candidate{}, fmt.Errorf("the revisions that push keeps cannot be read: %w", err)
		}
		for _, k := range kept {
			origin := "ConfigMap " + k.ConfigMap
			if len(k.Manifest) > 0 {
				written := parseManifest(newFile(manifestKey, k.Manifest, origin, configMapLayer))
				manifests, images = append(manifests, written), append(images, p.imagesOf(name, written)...)
			}
			if len(k.Module) > 0 {
				modules = append(modules, newFile(k.ModuleFile, k.Module, origin, configMapLayer).signedWith(k.Signatures))
			}
		}
	}
	if c, ok := p.combine(revision.Fingerprint, manifests, modules); ok {
		return c, nil
	}
	// This waits for the wanted image's turn, so that a registry that hangs cannot delay a start.
	if revision.ImageDigest != "" && !wanted.Pulling {
		return p.pullEarlier(ctx, revision, manifests, images)
	}
	return Candidate{}, p.notFound()
}

func (p Plugin) notFound() error {
	if len(p.opts.Keys) > 0 {
		return fmt.Errorf("no trusted key has signed it, %w", ErrNotFound)
	}
	return ErrNotFound
}

func (p Plugin) pulledModules() (modules []*File) {
	for _, c := range p.Candidates {
		if c.Module != nil && c.Module.layer.pulled {
			modules = append(modules, c.Module)
		}
	}
	return modules
}

// images returns those that the sources name now.
func (p Plugin) images() (images []imageRequest) {
	for _, c := range p.Candidates {
		if c.image != nil {
			images = append(images, *c.image)
		}
	}
	return images
}

// imagesOf returns those that copies of a plugin's manifests name, and may still name.
func (p Plugin) imagesOf(plugin string, manifests ...*manifestFile) (images []imageRequest) {
	for _, written := range manifests {
		if !written.namesImage() || written.layer.precedence > p.Candidates[0].Precedence {
			continue
		}
		if from, err := written.parsed.ResolveImage(&p.opts.Host, plugin, written.layer.trusted); err == nil {
			images = append(images, imageRequest{imageKey: imageKey{plugin, from.Reference.String(), written.layer}, source: from})
		}
	}
	return images
}

// pullEarlier asks the repositories of images for the revision's by its digest, since any tag may have moved.
func (p Plugin) pullEarlier(ctx context.Context, revision Accepted, manifests []*manifestFile, images []imageRequest) (Candidate, error) {
	ctx, cancel := context.WithTimeout(ctx, earlierPullTimeout)
	defer cancel()
	var failure error
	pulled := map[imageKey]bool{}
	for _, request := range images {
		// The ledger is a ConfigMap, and must not overrule a digest that the operator has written.
		if request.from.trusted && request.source.Reference.IsDigest() {
			continue
		}
		ref, err := request.source.Reference.At(revision.ImageDigest)
		request.source.Reference, request.reference = ref, ref.String()
		if err != nil || pulled[request.imageKey] {
			continue
		}
		space := imageRoom(request.from, p.opts.MemoryLimit)
		image, err := p.opts.puller().Pull(ctx, request.source, nil, func(bytes int64) error { return space.take("its module", bytes) })
		if err != nil {
			failure = cmp.Or(failure, pullError(err))
			continue
		}
		pulled[request.imageKey] = true
		if c, ok := p.combine(revision.Fingerprint, manifests, []*File{pulledFile(request.plugin, request.source, image, request.from)}); ok {
			return c, nil
		}
	}
	if failure != nil && len(pulled) == 0 {
		return Candidate{}, failure
	}
	return Candidate{}, p.notFound()
}

// kept returns what push has kept of the plugin, or of the one whose module it runs.
func (p Plugin) kept(ctx context.Context, name string) ([]Kept, error) {
	valid := manifest.CheckName(name) == nil
	if !valid || p.Candidates[0].Precedence < configMapLayer.precedence {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, keptTimeout)
	defer cancel()
	configMaps, err := ListConfigMaps(ctx, p.opts.Cluster.ConfigMaps(p.opts.Namespace), RevisionOfLabel, name)
	kept := ReadKept(configMaps)
	return kept[:min(len(kept), mostKept)], err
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
			if withoutSigners(c.Fingerprint) == withoutSigners(fingerprint) && c.Err == nil && !c.Spec.Off && !withdrawn {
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
