package source

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/motley/motley/host/internal/pack"
)

// cacheLimit bounds the copies of every Motley that has used the folder.
const cacheLimit = 256 << 20

// cachedLayers are the sources whose files are copied, by their folder in a copy.
var cachedLayers = map[string]layer{
	"directory": directoryLayer, "directory-image": directoryLayer.images(),
	"configmap": configMapLayer, "configmap-image": configMapLayer.images(),
}

// evidenceEntry holds the module's signatures, which are verified again when the copy is used.
const evidenceEntry = "evidence.json"

// Cache keeps a copy of the revision of each plugin that last passed its trial. A nil Cache keeps nothing.
//
// Manifests are copied as written, with no reference filled in. The operator's are not
// copied at all: they may come from a Secret, and have a token or user data in them.
type Cache struct{ dir, owner string }

// NewCache returns nil if cacheDir is empty. The other arguments tell apart the Motleys that share that folder.
func NewCache(cacheDir, namespace, pluginsDir string) *Cache {
	if cacheDir == "" {
		return nil
	}
	return &Cache{dir: filepath.Join(cacheDir, "revisions"), owner: fmt.Sprintf("%q %q", namespace, pluginsDir)}
}

func (c *Cache) path(plugin string) string {
	return filepath.Join(c.dir, pack.Digest([]byte(c.owner+plugin))+".zip")
}

// Accepted says which revision a copy is of.
type Accepted struct {
	Fingerprint string `json:"fingerprint"`
	Digest      string `json:"digest"`
	ImageDigest string `json:"imageDigest,omitempty"`
	// Follows holds the fingerprints of revisions that were good before it. An empty one stands for none.
	Follows []string `json:"follows"`
}

// Accepted returns what was noted with the copy of a plugin, if there is one.
func (c *Cache) Accepted(plugin string) (accepted Accepted, ok bool) {
	if c == nil {
		return accepted, false
	}
	archive, err := zip.OpenReader(c.path(plugin))
	if err != nil {
		return accepted, false
	}
	defer func() { _ = archive.Close() }() // It is only read.
	err = json.Unmarshal([]byte(archive.Comment), &accepted)
	return accepted, err == nil && accepted.Fingerprint != ""
}

// Keep replaces the copy of a plugin.
func (c *Cache) Keep(passed Candidate, note Accepted) error {
	if c == nil {
		return nil
	}
	var files []*File
	if passed.Module.layer != bundledLayer {
		files = append(files, passed.Module)
	}
	if passed.manifest != nil && !passed.manifest.layer.trusted {
		files = append(files, passed.manifest.File)
	}
	if len(files) == 0 {
		return c.Drop(passed.Name)
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	temporary, err := os.CreateTemp(c.dir, "new")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temporary.Name()) }() // After the rename it is gone.
	if err := errors.Join(writeZip(temporary, files, note), temporary.Close()); err != nil {
		return err
	}
	defer c.prune()
	return os.Rename(temporary.Name(), c.path(passed.Name))
}

func writeZip(to *os.File, files []*File, note Accepted) error {
	archive := zip.NewWriter(to)
	comment, _ := json.Marshal(note) // Strings always encode.
	if err := archive.SetComment(string(comment)); err != nil {
		return err
	}
	for folder, from := range cachedLayers {
		for _, file := range files {
			if file.layer != from {
				continue
			}
			err := addEntry(archive, folder+"/"+file.Name, file.Bytes())
			if err == nil && IsModuleKey(file.Name) {
				err = addEntry(archive, evidenceEntry, file.evidence.encode())
			}
			if err != nil {
				return err
			}
		}
	}
	return archive.Close()
}

func addEntry(archive *zip.Writer, name string, data []byte) error {
	entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
	if err == nil {
		_, err = entry.Write(data)
	}
	return err
}

// Has reports whether a revision of the plugin has passed its trial, before a restart too.
func (c *Cache) Has(plugin string) bool {
	if c == nil {
		return false
	}
	_, err := os.Stat(c.path(plugin))
	return err == nil
}

// Drop deletes the copy of a plugin, if there is one.
func (c *Cache) Drop(plugin string) error {
	if c == nil {
		return nil
	}
	return os.RemoveAll(c.path(plugin))
}

// read takes a damaged copy for a missing one.
func (c *Cache) read(plugin string) (manifests []*manifestFile, modules []*File) {
	if c == nil {
		return nil, nil
	}
	archive, err := zip.OpenReader(c.path(plugin))
	if err != nil {
		return nil, nil
	}
	defer func() { _ = archive.Close() }() // It is only read.
	for _, entry := range archive.File {
		folder, name, _ := strings.Cut(entry.Name, "/")
		from, known := cachedLayers[folder]
		if !known || entry.UncompressedSize64 > pack.LargestModule {
			continue
		}
		data, err := fs.ReadFile(archive, entry.Name)
		if err != nil {
			continue
		}
		file := newFile(name, data, "the cache directory", from)
		if IsModuleKey(name) {
			signatures, _ := fs.ReadFile(archive, evidenceEntry) // Without them, the module counts as unsigned.
			_ = json.Unmarshal(signatures, &file.evidence)
			modules = append(modules, file)
		} else if from == configMapLayer {
			manifests = append(manifests, parseManifest(file))
		}
	}
	return manifests, modules
}

// prune deletes the oldest copies past the limit. What cannot be listed or deleted stays.
func (c *Cache) prune() {
	entries, _ := os.ReadDir(c.dir)
	var copies []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			copies = append(copies, info)
		}
	}
	slices.SortFunc(copies, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, info := range copies {
		total += info.Size()
		if total > cacheLimit {
			_ = os.Remove(filepath.Join(c.dir, info.Name()))
		}
	}
}
