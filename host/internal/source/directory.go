package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/motley/motley/host/internal/pack"
)

// directory reads the --plugins folder. It keeps what it read, and reads a file again only when that has changed.
type directory struct {
	path  string
	files map[string]*diskFile
}

type diskFile struct {
	info     fs.FileInfo
	settled  bool
	file     *File
	manifest *manifestFile
}

// errMoved is for a folder that changed while it was read. Half of an update could pair a module with the wrong manifest.
var errMoved = errors.New("it changed while it was being read")

func (d *directory) read() (deliveries, error) {
	// A mounted volume is updated by pointing this link at a new folder.
	volumeVersion := func() string {
		target, _ := os.Readlink(filepath.Join(d.path, "..data")) // An ordinary folder has none.
		return target
	}
	before := volumeVersion()
	entries, err := os.ReadDir(filepath.Join(d.path, before))
	if err != nil {
		return nil, err
	}
	all, files := deliveries{}, map[string]*diskFile{}
	var unnamed *manifestFile
	for _, entry := range entries {
		base := entry.Name()
		name, _, isModule := pack.Split(base)
		if !isModule {
			name, _ = ManifestName(base)
		}
		if name == "" || strings.HasPrefix(base, ".") {
			continue
		}
		file, err := d.readFile(before, base, isModule)
		switch files[base] = file; {
		case err != nil:
			all.of(name).fail(err)
		case isModule:
			all.of(name).addModule(file.file)
		case strings.EqualFold(base, manifestKey):
			unnamed = file.manifest
		default:
			all.of(name).addManifest(file.manifest)
		}
	}
	if volumeVersion() != before {
		return nil, errMoved
	}
	if unnamed != nil {
		all.of(ownerOf(unnamed, all)).addManifest(unnamed)
	}
	d.files = files
	return all, nil
}

// ownerOf names the plugin of a plugin.yaml, which is what a mounted ConfigMap or a plugin's own folder holds.
func ownerOf(file *manifestFile, others deliveries) string {
	if file.err == nil && file.parsed.Name != "" {
		return file.parsed.Name
	}
	if len(others) == 1 {
		for name := range others {
			return name
		}
	}
	const stem = "plugin"
	if others[stem] == nil && file.err == nil {
		others.of(stem).fail(fmt.Errorf("%s does not say which plugin it is for: give it a name", file.Origin))
	}
	return stem
}

func (d *directory) readFile(version, base string, isModule bool) (*diskFile, error) {
	path, origin := filepath.Join(d.path, version, base), filepath.Join(d.path, base)
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file", origin)
	case info.Size() > pack.LargestModule:
		return nil, fmt.Errorf("%s is over the limit of %d MiB", origin, pack.LargestModule>>20)
	}
	// Two writes within one tick of the file system's clock look like one, so a recent file is never taken as known.
	if known := d.files[base]; known != nil && known.settled && os.SameFile(known.info, info) && known.info.Size() == info.Size() && known.info.ModTime().Equal(info.ModTime()) {
		return known, nil
	}
	read := &diskFile{info: info, settled: time.Since(info.ModTime()) > 2*time.Second}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	read.file = newFile(base, data, origin, Directory)
	if !isModule {
		read.manifest = parseManifest(read.file)
	}
	return read, nil
}
