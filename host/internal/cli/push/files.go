// Package push delivers a plugin to a cluster, waits for the running Motley's verdict, and keeps revisions to go back to.
package push

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/registry"
	"github.com/motley/motley/host/internal/source"
)

// anyPlugin is the stem of a manifest whose file name does not say which plugin it is for.
const anyPlugin = "plugin"

// Plugin is a module, a manifest or both, ready to go into ConfigMaps.
type Plugin struct {
	Name string
	// ManifestPath is empty if there is no manifest.
	ManifestPath string

	moduleFile       string
	module, manifest []byte
	signatures       [][]byte
	signaturePaths   []string
	// image is what the manifest names in place of a module, if anything.
	image string
	// digests are the module's, as it was read and unpacked.
	digests []string
	// literals says where the manifest has credentials written out.
	literals []string
}

// Read takes a module or a manifest. A module's manifest is manifestPath, or else
// one that lies beside it. name may be empty, to go by the files.
func Read(path, manifestPath, name string) (*Plugin, error) {
	p, name := &Plugin{}, strings.ToLower(name)
	stem, _, isModule := pack.Split(filepath.Base(path))
	if !isModule {
		var isManifest bool
		stem, isManifest = source.ManifestName(filepath.Base(path))
		if !isManifest || manifestPath != "" {
			return nil, fmt.Errorf("%s is not a module (.wasm, .wasm.gz, .wasm.zst, .wasm.br) or a lone manifest (.yaml)", path)
		}
		manifestPath = path
	}
	var named string
	var err error
	if manifestPath != "" {
		named, err = p.readManifest(manifestPath)
	} else {
		named, err = p.findManifest(filepath.Dir(path), cmp.Or(name, stem))
	}
	if err != nil {
		return nil, err
	}
	if !isModule && stem == anyPlugin && name+named == "" {
		return nil, fmt.Errorf("%s does not say which plugin it is for: give it a name, or pass --name", path)
	}
	p.Name = cmp.Or(name, named, stem)
	if named != "" && named != p.Name {
		return nil, fmt.Errorf("%s is for the plugin %q, not %q", p.ManifestPath, named, p.Name)
	}
	if err := manifest.CheckName(p.Name); err != nil || !isModule {
		return p, err
	}
	return p, p.readModule(path)
}

func (p *Plugin) readManifest(path string) (name string, err error) {
	data, err := readAtMost(path, pack.ConfigMapSize-1024) // The index of parts needs room beside it.
	if err != nil {
		return "", err
	}
	parsed, err := manifest.Parse(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	p.ManifestPath, p.manifest, p.literals, p.image = path, data, parsed.LiteralCredentials(), parsed.Image
	return parsed.Name, nil
}

// findManifest takes every spelling that a --plugins directory does, since one that it missed would be left out in silence.
func (p *Plugin) findManifest(dir, stem string) (name string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	byStem := map[string][]string{}
	for _, entry := range entries {
		if own, ok := source.ManifestName(entry.Name()); ok {
			byStem[own] = append(byStem[own], filepath.Join(dir, entry.Name()))
		}
	}
	found := byStem[stem]
	if found == nil {
		found = byStem[anyPlugin]
	}
	switch {
	case len(found) == 0:
		return "", nil
	case len(found) > 1:
		return "", fmt.Errorf("there are two manifests, %s and %s: remove one, or pass --manifest", found[0], found[1])
	}
	if name, err = p.readManifest(found[0]); err == nil && name != "" && name != stem {
		return "", fmt.Errorf("%s is for the plugin %q, not %q: pass --name or --manifest", p.ManifestPath, name, stem)
	}
	return name, err
}

func (p *Plugin) readModule(path string) error {
	data, err := readAtMost(path, pack.LargestModule)
	if err != nil {
		return err
	}
	wasm, err := pack.Unpack(filepath.Base(path), data)
	if err != nil {
		return err
	}
	p.digests = []string{pack.Digest(data), pack.Digest(wasm)}
	// A packed file goes as it is, so that a sha256 or a signature of it still holds.
	_, ending, _ := pack.Split(path)
	if ending == pack.Raw {
		if data, ending, err = pack.Pack(wasm); err != nil {
			return err
		}
	}
	p.moduleFile, p.module = p.Name+ending, data
	return nil
}

// ReadUnpacked returns the WebAssembly in a module's file, and the name that it would have unpacked.
func ReadUnpacked(path string) (file string, wasm []byte, err error) {
	data, err := readAtMost(path, pack.LargestModule)
	if err != nil {
		return "", nil, err
	}
	stem, _, _ := pack.Split(filepath.Base(path))
	wasm, err = pack.Unpack(filepath.Base(path), data)
	return stem + pack.Raw, wasm, err
}

func readAtMost(path string, limit int64) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > limit {
		return nil, fmt.Errorf("%s has %d bytes, over the limit of %d", path, info.Size(), limit)
	}
	return os.ReadFile(path)
}

// CheckDeliverable refuses a module beside a manifest that names another, and an image that is no reference, which may hold a password.
func (p *Plugin) CheckDeliverable() error {
	if p.image == "" {
		return nil
	}
	if _, err := registry.ParseReference(p.image); err != nil {
		return fmt.Errorf("%s: image: %w", p.ManifestPath, err)
	}
	if p.module != nil {
		return fmt.Errorf("%s names an image, which takes a module's place: publish the module and push the manifest alone, or remove its image", p.ManifestPath)
	}
	return nil
}

// Warning says what speaks against putting the files into ConfigMaps, if anything.
func (p *Plugin) Warning() string {
	if len(p.literals) == 0 {
		return ""
	}
	return fmt.Sprintf("%s has a credential written out, at %s. Whoever can read ConfigMaps can read it, also in the copies that are kept for rollback, "+
		"which outlive the plugin. Use {$secret: NAME/KEY} instead.", p.ManifestPath, strings.Join(p.literals, " and "))
}

// ConfigMaps lays the plugin out, with the ConfigMap that switches to it last.
func (p *Plugin) ConfigMaps(namespace string) []*corev1.ConfigMap {
	return source.ToConfigMaps(namespace, p.Name, p.moduleFile, p.module, p.manifest, p.signatures...)
}

// Module returns the module as it goes into ConfigMaps. The file name is empty for a lone manifest.
func (p *Plugin) Module() (file string, packed []byte) { return p.moduleFile, p.module }

// Manifest returns the manifest's text.
func (p *Plugin) Manifest() []byte { return p.manifest }
