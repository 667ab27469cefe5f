package source

import "fmt"

// Files is one plugin that has yet to be delivered.
type Files struct {
	Name string
	Revision
	// ManifestPath is where the manifest lies now.
	ManifestPath string
	// Reads, if set, hears of each variable that its manifest reads.
	Reads func(variable string)
}

// Preview returns the revision that a Watcher would want once the files were in a ConfigMap, or else in its directory.
// A plugin that is off is judged as it will be once it is on. opts has no Cluster.
func Preview(opts Options, files Files, inConfigMap bool) (Candidate, error) {
	w, err := NewWatcher(opts)
	if err != nil {
		return Candidate{}, err
	}
	var held stack
	for _, source := range w.sources {
		found, _ := source.read() // NewWatcher has just read the directory.
		held = append(held, holdings{source.layer(), found})
	}
	if inConfigMap {
		configMaps := ToConfigMaps("", files.Name, files.ModuleFile, files.Module, files.Manifest, files.Signatures...)
		held = append(stack{{configMapLayer, fromConfigMaps(configMaps)}}, held...)
	} else {
		held = held.withInDirectory(files)
	}
	held, opts = held.arranged(w.opts)
	opts.moduleStandsForImage = true
	if files.Reads != nil {
		opts.Host.Getenv = func(name string) string {
			files.Reads(name)
			return w.opts.Host.Getenv(name)
		}
	}
	c, found := held.candidate(files.Name, &opts)
	if !found {
		return c, fmt.Errorf("a ConfigMap named %s is Motley's own, and cannot hold a plugin", ConfigMapName(files.Name))
	}
	if c.Err == nil && c.Spec.Off {
		opts.alwaysOn = true
		c, _ = held.candidate(files.Name, &opts)
	}
	return c, nil
}

// withInDirectory puts files in the place of those that the directory has for the plugin.
func (s stack) withInDirectory(files Files) stack {
	if s[0].layer != directoryLayer {
		s = append(stack{{directoryLayer, deliveries{}}}, s...)
	}
	d := s[0].of(files.Name)
	if files.ModuleFile != "" {
		d.module = newFile(files.ModuleFile, files.Module, files.ModuleFile, directoryLayer)
	}
	if files.ManifestPath != "" {
		d.manifest = parseManifest(newFile(manifestKey, files.Manifest, files.ManifestPath, directoryLayer))
	}
	return s
}

// ManifestFile returns the manifest that c runs under, or nil.
func (c Candidate) ManifestFile() *File {
	if c.manifest == nil {
		return nil
	}
	return c.manifest.File
}

// CheckDigest holds the digest of c's unpacked module against the one that its manifest insists on.
func (c Candidate) CheckDigest(unpacked string) error {
	if c.SHA256 != "" && c.SHA256 != unpacked && c.SHA256 != c.Module.Digest {
		return fmt.Errorf("the module's digest is %s, but the manifest's sha256 is %s", unpacked, c.SHA256)
	}
	return nil
}
