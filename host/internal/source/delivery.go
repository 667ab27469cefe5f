package source

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/sdk/abi"
)

// File is a module or a manifest as it was delivered.
type File struct {
	Name   string
	Digest string
	// Origin says where it is, for people.
	Origin string
	layer  layer
	// Bytes returns its content. A bundled module's is read anew each time, so that clouds which nobody uses take no heap.
	Bytes func() []byte
	// description is what a bundled module says of itself, known without compiling it.
	description *abi.Description
	// build is set for a bundled module of which the binary has only the source.
	build    func(context.Context) error
	evidence evidence
	found    findings
}

// Bundled reports whether the file is part of the binary.
func (f *File) Bundled() bool { return f.layer == bundledLayer }

func newFile(name string, data []byte, origin string, from layer) *File {
	return &File{Name: name, Bytes: func() []byte { return data }, Digest: pack.Digest(data), Origin: origin, layer: from}
}

// manifestFile is parsed once, however often it is resolved.
type manifestFile struct {
	*File
	parsed *manifest.Manifest
	err    error
	// settings is the digest that counts for a revision's fingerprint.
	settings string
}

func parseManifest(file *File) *manifestFile {
	parsed, err := manifest.Parse(file.Bytes())
	if err != nil {
		err = fmt.Errorf("the manifest in %s: %w", file.Origin, err)
	}
	return &manifestFile{file, parsed, err, settingsDigest(file, parsed)}
}

// ManifestName returns the file name without its ending, if that is a manifest's.
func ManifestName(file string) (name string, ok bool) {
	for _, ending := range []string{".yaml", ".yml"} {
		if name, ok := strings.CutSuffix(strings.ToLower(file), ending); ok {
			return name, true
		}
	}
	return "", false
}

// delivery is what one layer holds for one plugin.
type delivery struct {
	module   *File
	manifest *manifestFile
	err      error
	// hidesManifest is set if err leaves open what the manifest says, or whether there is one.
	hidesManifest bool
	// objects are the ConfigMaps to which Events go.
	objects []corev1.ObjectReference
}

// deliveries is one layer, by plugin name.
type deliveries map[string]*delivery

func (all deliveries) of(name string) *delivery {
	if all[name] == nil {
		all[name] = &delivery{err: manifest.CheckName(name)}
	}
	return all[name]
}

func (d *delivery) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *delivery) failOnManifest(err error) {
	d.hidesManifest = true
	d.fail(err)
}

func (d *delivery) addModule(file *File) {
	if d.module != nil {
		d.fail(fmt.Errorf("there are two modules, %s in %s and %s in %s; remove one", d.module.Name, d.module.Origin, file.Name, file.Origin))
	}
	d.module = file
}

func (d *delivery) addManifest(file *manifestFile) {
	if d.manifest != nil {
		d.failOnManifest(fmt.Errorf("there are two manifests, %s in %s and %s in %s; remove one", d.manifest.Name, d.manifest.Origin, file.Name, file.Origin))
	}
	d.manifest = file
}
