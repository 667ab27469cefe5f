package source

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/registry"
)

var (
	errPulling = errors.New("its image has not been pulled yet")
	// ErrUnpulled is for an image that its registry has not delivered. One that lacks a signature is refused instead.
	ErrUnpulled = errors.New("its image cannot be pulled")
)

// pullError words a failed pull.
func pullError(err error) error {
	if errors.Is(err, registry.ErrRefused) {
		return fmt.Errorf("its image cannot be used: %w", err)
	}
	return fmt.Errorf("%w: %w", ErrUnpulled, err)
}

// imageKey tells pulls apart. One plugin's credentials never get another its module.
type imageKey struct {
	plugin, reference string
	from              layer
}

// imageRequest is an image that a candidate needs.
type imageRequest struct {
	imageKey
	source registry.Source
	// version changes with the manifest or its ConfigMap, which then gets a verdict from a fresh look at the registry.
	version string
}

// pullResult is how the last pull of an image ended.
type pullResult struct {
	// version is that of the request which it answers, and empty before the first.
	version string
	// module is what the registry was last known to hold. It may be set beside err.
	module *File
	err    error
	// slow is set once a pull has outlasted pullPatience.
	slow bool
}

func (f *manifestFile) namesImage() bool { return f != nil && f.err == nil && f.parsed.Image != "" }

// imageKeyPattern leaves out a key of that name in the config, which is indented further, or in JSON names no registry.
var imageKeyPattern = regexp.MustCompile(`(?im)^\x{feff}? ?["']?image["']?[ \t]*:|"image"\s*:\s*"[\w.:-]+/`)

// hidesImage reports whether a manifest that cannot be parsed seems to name an image.
func (f *manifestFile) hidesImage() bool {
	return f != nil && f.err != nil && imageKeyPattern.Match(f.Bytes())
}

// Image returns the reference of the image that c's module comes from, if it does.
func (c Candidate) Image() string {
	if c.image == nil {
		return ""
	}
	return c.image.reference
}

// settingsDigest leaves the image out, so that the last good module can run on under a manifest that only names another.
func settingsDigest(file *File, parsed *manifest.Manifest) string {
	if parsed == nil || parsed.Image == "" {
		return file.Digest
	}
	return pack.Digest(manifest.WithoutImage(file.Bytes()))
}

// takeImage gives c the module that d's manifest names, if that has been pulled. It returns why not otherwise.
func (c *Candidate) takeImage(d *delivery, opts *Options) (missing error) {
	written := d.manifest
	source, err := written.parsed.ResolveImage(&opts.Host, c.Family, written.layer.trusted)
	switch {
	case err != nil:
		return fmt.Errorf("the manifest in %s: %w", written.Origin, err)
	case d.module != nil && opts.moduleStandsForImage:
		c.Module = d.module
		return nil
	case d.module != nil:
		return fmt.Errorf("there are two modules, %s in %s and the image that the manifest names; remove one", d.module.Name, d.module.Origin)
	}
	c.image = &imageRequest{imageKey{c.Family, source.Reference.String(), written.layer}, source, fmt.Sprint(written.Digest, d.objects)}
	result := opts.pulled[c.image.imageKey]
	switch {
	case result.version != c.image.version:
		c.PullIsSlow = result.slow
		return errPulling
	case result.module == nil:
		return pullError(result.err)
	}
	c.Module, c.Stale = result.module, result.err
	return nil
}

func imageOrigin(source registry.Source) string { return "image " + source.Reference.String() }

func pulledFile(plugin string, source registry.Source, image *registry.Image, from layer) *File {
	file := newFile(plugin+pack.Raw, image.Module, imageOrigin(source), from.images())
	file.evidence.Image = &image.Proof
	return file
}

// ImageDigest is that of the image which a module was pulled from, if it was.
func (f *File) ImageDigest() string {
	if f.evidence.Image == nil {
		return ""
	}
	return f.evidence.Image.Digest()
}

// imageRoom is what the images of one source's manifests may take together.
func imageRoom(from layer, memoryLimit int64) room {
	if from.trusted {
		return room{limit: memoryLimit, divisor: directoryDivisor}
	}
	return room{limit: memoryLimit, divisor: configMapDivisor}
}
