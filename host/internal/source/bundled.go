package source

import (
	"io/fs"
	"path"

	"github.com/motley/motley/host/internal/pack"
)

const bundledOrigin = "the binary"

// readBundled takes NAME/plugin.yaml and packed/NAME.wasm.zst from the binary's files.
func readBundled(files fs.FS) (deliveries, error) {
	all := deliveries{}
	paths, err := fs.Glob(files, "*/*")
	if err != nil {
		return nil, err
	}
	for _, file := range paths {
		folder, base := path.Split(file)
		name, _, isModule := pack.Split(base)
		if !isModule && base != manifestKey {
			continue
		}
		data, err := fs.ReadFile(files, file)
		if err != nil {
			return nil, err
		}
		if isModule {
			all.of(name).addModule(newFile(base, data, bundledOrigin, Bundled))
		} else {
			all.of(path.Clean(folder)).addManifest(parseManifest(newFile(base, data, bundledOrigin, Bundled)))
		}
	}
	return all, nil
}
