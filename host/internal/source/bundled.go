package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/sdk/abi"
)

const descriptionFile = "describe.json"

// bundled is the plugins in the binary.
type bundled deliveries

func (bundled) layer() layer                       { return bundledLayer }
func (b bundled) read() (deliveries, *abi.Problem) { return deliveries(b), nil }
func (bundled) watch(context.Context, func())      {}

// readBundled takes NAME/plugin.yaml, NAME/describe.json and packed/NAME.wasm.zst from the binary's files.
func readBundled(files fs.FS) (bundled, error) {
	all := deliveries{}
	paths, err := fs.Glob(files, "*/*")
	if err != nil {
		return nil, err
	}
	for _, filePath := range paths {
		folder, base := path.Split(filePath)
		name, _, isModule := pack.Split(base)
		if !isModule && base != manifestKey {
			continue
		}
		data, err := fs.ReadFile(files, filePath)
		if err != nil {
			return nil, err
		}
		file := newFile(base, data, bundledLayer.name, bundledLayer)
		if !isModule {
			all.of(path.Clean(folder)).addManifest(parseManifest(file))
			continue
		}
		if file.description, err = readDescription(files, name); err != nil {
			return nil, fmt.Errorf("%s of the bundled plugin %s: %w", descriptionFile, name, err)
		}
		file.Bytes = func() []byte {
			again, _ := fs.ReadFile(files, filePath) // The binary's files do not change.
			return again
		}
		all.of(name).addModule(file)
	}
	return bundled(all), nil
}

// readDescription returns nil for a plugin without one, which is then compiled at start.
func readDescription(files fs.FS, plugin string) (description *abi.Description, err error) {
	data, err := fs.ReadFile(files, path.Join(plugin, descriptionFile))
	if err == nil {
		err = json.Unmarshal(data, &description)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return description, err
}
