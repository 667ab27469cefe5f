package source

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/pack"
)

// Candidate is one way to run a plugin: the highest module and manifest at or below some layer.
type Candidate struct {
	Name string
	// Layer is the highest that it draws on.
	Layer Layer
	// Source says where its files are, for people.
	Source string
	// Err is set if it is refused before its module is even opened.
	Err error
	// Withdrawn is set beside Err if no source has a module for it.
	Withdrawn bool
	Module    *File
	// Family is the name of the plugin whose module it runs.
	Family string
	// SHA256 is the digest that its manifest insists on, if any.
	SHA256 string
	Spec   manifest.Spec
	// Objects are the ConfigMaps that it draws on.
	Objects []corev1.ObjectReference
	// Fingerprint is the same for two candidates only if trying both would be pointless.
	Fingerprint string
}

type layers [ConfigMaps + 1]deliveries

// candidates lists the ways to run a plugin, best first. The later ones are what a restart falls back on.
func (l *layers) candidates(name string, opts *Options) []Candidate {
	var list []Candidate
	for top := ConfigMaps; top >= Bundled; top = list[len(list)-1].Layer - 1 {
		c, ok := l.candidate(name, top, opts)
		if !ok {
			break
		}
		list = append(list, c)
	}
	return list
}

func (l *layers) candidate(name string, top Layer, opts *Options) (Candidate, bool) {
	c := Candidate{Name: name, Layer: -1, Family: name}
	written := &manifestFile{File: &File{}, parsed: &manifest.Manifest{}}
	if d := l.find(&c, name, top, func(d *delivery) bool { return d.manifest != nil }); d != nil {
		written = d.manifest
	}
	if c.Err = cmp.Or(c.Err, written.err); written.err == nil {
		c.Family, c.SHA256 = cmp.Or(written.parsed.Module, name), written.parsed.SHA256
	}
	if d := l.find(&c, c.Family, top, func(d *delivery) bool { return d.module != nil }); d != nil {
		c.Module = d.module
	}
	if c.Layer < 0 {
		return c, false
	}
	hasManifest := written.Origin != ""
	if written.err == nil {
		var err error
		if c.Spec, err = written.parsed.Resolve(&opts.Host, name, written.layer < ConfigMaps); err != nil {
			c.Err = cmp.Or(c.Err, fmt.Errorf("the manifest in %s: %w", written.Origin, err))
		} else if written.parsed.Disabled {
			c.Err = nil // A broken module must not keep the operator from turning a plugin off.
		}
	}
	switch {
	case c.Err != nil || c.Spec.Off:
	case c.Module == nil && l[Bundled][c.Family] != nil:
		c.Withdrawn, c.Err = true, fmt.Errorf("this build of Motley has no embedded modules; build them with `%s`, and pass --plugins with that folder", opts.BuildCommand)
	case c.Module == nil:
		c.Withdrawn, c.Err = true, fmt.Errorf("there is a manifest in %s, but no module for %s", written.Origin, c.Family)
	case c.Module.layer == ConfigMaps && hasManifest && written.layer < ConfigMaps && c.SHA256 == "" && !opts.allowsOverride(name):
		c.Err = fmt.Errorf("the module in %s would get the grants and config of the manifest in %s; "+
			"to allow that, start Motley with --allow-override %s, or put the module's sha256 in that manifest", c.Module.Origin, written.Origin, name)
	}
	c.describe(written.File)
	return c, true
}

// find returns the highest delivery that has what is wanted. It notes that one in c, and any broken one above it.
func (l *layers) find(c *Candidate, name string, top Layer, wanted func(*delivery) bool) *delivery {
	for layer := top; layer >= Bundled; layer-- {
		if d := l[layer][name]; d != nil && (d.err != nil || wanted(d)) {
			c.Layer, c.Err = max(c.Layer, layer), cmp.Or(c.Err, d.err)
			for _, object := range d.objects {
				if !slices.Contains(c.Objects, object) {
					c.Objects = append(c.Objects, object)
				}
			}
			if wanted(d) {
				return d
			}
		}
	}
	return nil
}

func (c *Candidate) describe(manifest *File) {
	module := cmp.Or(c.Module, &File{})
	switch {
	case module.Origin == bundledOrigin && manifest.Origin == bundledOrigin:
		c.Source = "bundled"
	case module.Origin != "" && manifest.Origin != "" && module.Origin != manifest.Origin:
		c.Source = module.Origin + " + manifest in " + manifest.Origin
	default:
		c.Source = cmp.Or(module.Origin, manifest.Origin, [...]string{bundledOrigin, "the --plugins directory", "a ConfigMap"}[c.Layer])
	}
	c.Fingerprint = pack.Digest(fmt.Appendf(nil, "%q %q %q %q %v", module.Name, module.Digest, manifest.Digest, c.Spec.Fingerprint, c.Err))
}
