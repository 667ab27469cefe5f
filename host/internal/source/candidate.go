package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/sdk/abi"
)

// Candidate is one way to run a plugin: the highest module and manifest at or below some precedence.
type Candidate struct {
	Name string
	// Precedence is that of the highest source that it draws on.
	Precedence int
	// Source says where its files are, for people.
	Source string
	// Err is set if it is refused before its module is even opened.
	Err error
	// Withdrawn is set beside Err if no source has a module for it.
	Withdrawn bool
	// Pulling is set beside Err until a registry has answered for its module, and PullIsSlow once nothing should wait for that.
	Pulling, PullIsSlow bool
	// Stale is why the last look at the registry failed, if Module is from an earlier one.
	Stale  error
	Module *File
	// SignedBy holds the IDs of the trusted keys that have signed Module.
	SignedBy []string
	// Family is the name of the plugin whose module it runs.
	Family string
	// SHA256 is the digest that its manifest insists on, if any.
	SHA256 string
	Spec   manifest.Spec
	// OnDemand is set for a bundled plugin that nobody has configured, and is what its module would say of itself.
	OnDemand *abi.Description
	// Objects are the ConfigMaps that it draws on.
	Objects []corev1.ObjectReference
	// Fingerprint is the same for two candidates only if trying both would be pointless.
	Fingerprint string

	// manifest is nil for a module without one.
	manifest *manifestFile
	// image is set if its module comes from a registry.
	image *imageRequest
	// bundledManifest is set if its settings and grants are the bundled ones.
	bundledManifest bool
	// unreadable is the layer whose manifest does not say what its author wants, if there is one.
	unreadable *layer
}

// SharesManifest reports whether other has the very settings that c asks for.
func (c Candidate) SharesManifest(other Candidate) bool {
	return c.unreadable == nil && c.manifest == other.manifest
}

// holdings is what one source holds.
type holdings struct {
	layer
	deliveries
}

// stack is what the sources held at one time, highest first. It never changes.
type stack []holdings

// candidates lists the ways to run a plugin, best first.
func (s stack) candidates(name string, opts *Options) []Candidate {
	var list []Candidate
	for {
		c, ok := s.candidate(name, opts)
		if !ok {
			return list
		}
		list = append(list, c)
		s = s.where(func(l layer) bool { return l.precedence < c.Precedence })
	}
}

func (s stack) where(keep func(layer) bool) stack {
	return slices.DeleteFunc(slices.Clone(s), func(h holdings) bool { return !keep(h.layer) })
}

func (s stack) candidate(name string, opts *Options) (Candidate, bool) {
	c := Candidate{Name: name, Family: name}
	written := &manifestFile{File: &File{layer: bundledLayer}, parsed: &manifest.Manifest{}}
	for _, h := range s {
		d := h.deliveries[name]
		if d == nil || (d.err == nil && d.manifest == nil) {
			continue
		}
		c.drawOn(h.layer, d)
		if d.hidesManifest || (d.manifest != nil && d.manifest.err != nil) {
			c.unreadable = cmp.Or(c.unreadable, &h.layer)
		}
		if d.manifest != nil {
			c.manifest, written = d.manifest, d.manifest
			break
		}
	}
	c.Err = cmp.Or(c.Err, written.err)
	if written.err == nil {
		c.Family, c.SHA256 = cmp.Or(written.parsed.Module, name), written.parsed.SHA256
	}
	unusable := c.takeModule(s, opts)
	if c.Precedence == 0 {
		return c, false
	}
	filesAreWhole := c.Err == nil
	if written.err == nil {
		c.resolve(written, opts)
	}
	// This comes before the manifest's faults, since a Secret that opts in by digest or key refuses such a module too.
	if unusable != nil && filesAreWhole && !c.Spec.Off {
		c.Err, c.Pulling = unusable, errors.Is(unusable, errPulling)
	}
	if c.Err == nil && !c.Spec.Off {
		c.checkModule(opts)
	}
	c.describe(written)
	return c, true
}

// takeModule finds the highest module, and says if that cannot be had or lacks a signature.
func (c *Candidate) takeModule(s stack, opts *Options) (unusable error) {
	for _, h := range s {
		d := h.deliveries[c.Family]
		if d == nil || (d.err == nil && d.module == nil && !d.manifest.namesImage() && !d.manifest.hidesImage()) {
			continue
		}
		c.drawOn(h.layer, d)
		// A typing mistake neither withdraws the image, nor puts a lower source's module in its place.
		if d.module == nil && d.manifest.hidesImage() {
			return d.manifest.err
		}
		if !d.manifest.namesImage() {
			c.Module = d.module
		} else if err := c.takeImage(d, opts); err != nil {
			return err
		}
		if c.Module != nil {
			return c.checkSignature(opts.Keys)
		}
	}
	return nil
}

// drawOn notes a delivery that c takes a file from, or a broken one above that.
func (c *Candidate) drawOn(from layer, d *delivery) {
	if from.precedence > c.Precedence {
		c.Precedence, c.Source = from.precedence, from.name
	}
	c.Err = cmp.Or(c.Err, d.err)
	for _, object := range d.objects {
		if !slices.Contains(c.Objects, object) {
			c.Objects = append(c.Objects, object)
		}
	}
}

func (c *Candidate) resolve(written *manifestFile, opts *Options) {
	whole, err := written.parsed, error(nil)
	if c.Module == nil || c.Module.Bundled() || opts.inherits(c.Name) {
		whole, err = whole.OverBundled(opts.Bundled, c.Name, written.layer.trusted)
	}
	c.bundledManifest = (c.manifest != nil && written.layer == bundledLayer) || whole != written.parsed
	if opts.alwaysOn {
		on := *whole
		on.Disabled, on.When = false, nil
		whole = &on
	}
	if err == nil {
		host := *opts.hostFor(c)
		if c.Module != nil {
			host.Module = identity{c.Module, c.SignedBy}
		}
		c.Spec, err = whole.Resolve(&host, c.Name, written.layer.trusted)
	}
	if whole.Order == nil && c.Module != nil && c.Module.Bundled() && slices.Contains(yielding, c.Family) {
		c.Spec.Order = lateOrder
	}
	switch {
	case err != nil:
		c.Err = cmp.Or(c.Err, fmt.Errorf("the manifest in %s: %w", written.Origin, err))
		if c.Spec.Off {
			c.unreadable = cmp.Or(c.unreadable, &written.layer)
		}
	case whole.Disabled:
		c.Err = nil // A broken module must not keep the operator from turning a plugin off.
	}
}

func (c *Candidate) checkModule(opts *Options) {
	switch {
	case c.Module == nil:
		c.Withdrawn, c.Err = true, fmt.Errorf("there is a manifest in %s, but no module for %s", c.manifest.Origin, c.Family)
	case !c.Module.layer.trusted && c.manifest != nil && c.manifest.layer.trusted && c.SHA256 == "" && !opts.allowsOverride(c.Name):
		c.Err = fmt.Errorf("the module in %s would get the grants and config of the manifest in %s; "+
			"to allow that, start Motley with --allow-override %s, or put the module's sha256 in that manifest", c.Module.Origin, c.manifest.Origin, c.Name)
	case c.Precedence == bundledLayer.precedence && !c.Spec.Configured:
		c.OnDemand = c.Module.description
	}
}

func (c *Candidate) describe(manifest *manifestFile) {
	module := cmp.Or(c.Module, &File{})
	if c.Module == nil && c.image != nil {
		module.Origin = imageOrigin(c.image.source)
	}
	switch {
	case c.Precedence == bundledLayer.precedence && module.Origin == manifest.Origin:
		c.Source = "bundled"
	case module.Origin != "" && manifest.Origin != "" && module.Origin != manifest.Origin:
		c.Source = module.Origin + " + manifest in " + manifest.Origin
	default:
		c.Source = cmp.Or(module.Origin, manifest.Origin, c.Source)
	}
	c.Fingerprint = pack.Digest(fmt.Appendf(nil, "%q %q %q %q %v", module.Name, module.Digest, manifest.settings, c.Spec.Fingerprint, c.Err))
	// Other signers make a new revision, since a Secret may opt in by key. Which of a key's signatures was found does not matter.
	if len(c.SignedBy) > 0 {
		c.Fingerprint += signersMark + pack.Digest(fmt.Append(nil, c.SignedBy))[:16]
	}
}

const signersMark = "-"

// withoutSigners is the same for the fingerprints of one module and its settings, whoever has signed it.
func withoutSigners(fingerprint string) string {
	rest, _, _ := strings.Cut(fingerprint, signersMark)
	return rest
}
