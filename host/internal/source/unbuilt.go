package source

import (
	"context"
	"io/fs"
	"sync/atomic"

	"github.com/motley/motley/host/internal/pack"
)

// Builder makes the bundled modules for a binary that has only their source.
type Builder interface {
	SourceDigest(plugin string) (string, error)
	// Module returns it packed with zstd.
	Module(ctx context.Context, plugin string) ([]byte, error)
}

// addUnbuilt gives each plugin that lacks a module one that is built when it is first loaded. Its Digest is that of its source.
func (b bundled) addUnbuilt(files fs.FS, builder Builder) error {
	for name, d := range b {
		if d.module != nil {
			continue
		}
		file := &File{Name: name + pack.Zstd, Origin: bundledLayer.name, layer: bundledLayer}
		var err error
		if file.Digest, err = builder.SourceDigest(name); err != nil {
			return err
		}
		if file.description, err = readDescription(files, name); err != nil {
			return err
		}
		var built atomic.Value
		file.Bytes = func() []byte {
			packed, _ := built.Load().([]byte)
			return packed
		}
		file.build = func(ctx context.Context) error {
			packed, err := builder.Module(ctx, name)
			if err == nil {
				built.Store(packed)
			}
			return err
		}
		d.addModule(file)
	}
	return nil
}

// Build must precede Bytes for a module that may be bundled. It does nothing unless the binary has only that module's source.
func (f *File) Build(ctx context.Context) error {
	if f.build == nil || f.Bytes() != nil {
		return nil
	}
	return f.build(ctx)
}

// DigestOnDemand names a bundled module without compiling or building it: by the digest of the unpacked module, or else of its source.
func (f *File) DigestOnDemand() (string, error) {
	if f.build != nil {
		return f.Digest, nil
	}
	return pack.ModuleDigest(f.Name, f.Bytes())
}
