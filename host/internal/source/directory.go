package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/sdk/abi"
)

// directory reads the --plugins folder. It keeps what it read, and reads a file again only when that has changed.
type directory struct {
	path        string
	memoryLimit int64
	files       map[string]*diskFile
	last        deliveries
}

type diskFile struct {
	info     fs.FileInfo
	settled  bool
	file     *File
	manifest *manifestFile
}

// errMoved is for a folder that changed while it was read. Half of an update could pair a module with the wrong manifest.
var errMoved = errors.New("it changed while it was being read")

func (*directory) layer() layer { return directoryLayer }

func (d *directory) read() (deliveries, *abi.Problem) {
	if err := d.scan(); err != nil && !errors.Is(err, errMoved) {
		return d.last, &abi.Problem{Cause: "the --plugins directory cannot be read, so its plugins stay as they were: " + err.Error(), Fix: "Restore the folder."}
	}
	return d.last, nil
}

// watch only makes a change quicker to notice, so polling alone serves where it fails.
func (d *directory) watch(ctx context.Context, changed func()) {
	notices, err := fsnotify.NewWatcher()
	if err != nil {
		return
	}
	defer notices.Close()
	_ = notices.Add(d.path)
	for {
		changed() // The first is for a write that came before the watch.
		select {
		case <-ctx.Done():
			return
		case <-notices.Events:
		case <-notices.Errors:
		}
	}
}

func (d *directory) scan() error {
	// A mounted volume is updated by pointing this link at a new folder.
	volumeVersion := func() string {
		target, _ := os.Readlink(filepath.Join(d.path, "..data")) // An ordinary folder has none.
		return target
	}
	before := volumeVersion()
	entries, err := os.ReadDir(filepath.Join(d.path, before))
	if err != nil {
		return err
	}
	all, files := deliveries{}, map[string]*diskFile{}
	var unnamed *manifestFile
	refused := d.refusals(before, entries)
	for _, entry := range entries {
		base := entry.Name()
		name, isModule := pluginOf(base)
		if name == "" {
			continue
		}
		err := refused[base]
		if err == nil {
			files[base], err = d.readFile(before, base, isModule)
		}
		file := files[base]
		switch {
		case err != nil && isModule:
			all.of(name).fail(err)
		case err != nil && strings.EqualFold(base, manifestKey):
			unnamed = &manifestFile{File: newFile(base, nil, filepath.Join(d.path, base), directoryLayer), err: err}
		case err != nil:
			all.of(name).failOnManifest(err)
		case isModule:
			all.of(name).addModule(file.file)
		case strings.EqualFold(base, manifestKey):
			unnamed = file.manifest
		default:
			all.of(name).addManifest(file.manifest)
		}
	}
	if volumeVersion() != before {
		return errMoved
	}
	if unnamed != nil {
		all.of(ownerOf(unnamed, all)).addManifest(unnamed)
	}
	d.files, d.last = files, all
	return nil
}

// pluginOf returns no name for a file that is neither a module nor a manifest, or is hidden.
func pluginOf(base string) (name string, isModule bool) {
	if strings.HasPrefix(base, ".") {
		return "", false
	}
	name, _, isModule = pack.Split(base)
	if !isModule {
		name, _ = ManifestName(base)
	}
	return name, isModule
}

var nameKey = regexp.MustCompile(`(?im)(?:^\x{feff}?([ \t]*)|([{,])\s*)["']?name["']?[ \t]*:[ \t]*["']?([\w.-]+)`)

// guessName finds the name in a manifest that cannot be parsed. Grants have names too, so it takes the one that is indented least.
func guessName(data []byte) (name string) {
	least := math.MaxInt
	for _, match := range nameKey.FindAllSubmatch(data, -1) {
		depth := len(match[1])
		if len(match[2]) > 0 {
			depth = math.MaxInt - 1 // It is inside braces, as in JSON.
		}
		if depth < least {
			least, name = depth, strings.ToLower(string(match[3]))
		}
	}
	return name
}

// ownerOf names the plugin of a plugin.yaml, which is what a mounted ConfigMap or a plugin's own folder holds.
func ownerOf(file *manifestFile, others deliveries) string {
	if file.err == nil && file.parsed.Name != "" {
		return file.parsed.Name
	}
	// A manifest with a mistake in it must still keep its plugin from starting on other settings.
	if name := guessName(file.Bytes()); file.err != nil && name != "" {
		return name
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
	read.file = newFile(base, data, origin, directoryLayer)
	if !isModule {
		read.manifest = parseManifest(read.file)
	}
	return read, nil
}
