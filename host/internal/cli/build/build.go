// Package build turns Go packages into packed modules, and says what makes one large.
package build

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/wasm/meter"
)

// Run leaves a module in the current folder for each main package that the arguments match.
// An argument is a folder, an import path or PACKAGE@VERSION, and may end in /... .
func Run(ctx context.Context, out io.Writer, args []string, mustFit bool) error {
	scratch, err := os.MkdirTemp("", "motley-modules-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	var targets []target
	for _, arg := range args {
		found, err := find(ctx, arg, scratch)
		if err != nil {
			return advise(err)
		}
		for _, t := range found {
			switch twin := slices.IndexFunc(targets, func(other target) bool { return other.name == t.name }); {
			case twin < 0:
				targets = append(targets, t)
			case targets[twin].importPath != t.importPath:
				return fmt.Errorf("%s and %s are both the plugin %s: build them in different folders, or change the name in one plugin.yaml", targets[twin].importPath, t.importPath, t.name)
			}
		}
	}
	for _, t := range targets {
		if err := t.build(ctx, out, mustFit); err != nil {
			return advise(err)
		}
	}
	return nil
}

func (t target) build(ctx context.Context, out io.Writer, mustFit bool) error {
	wasm, err := t.toolchain.Build(ctx, t.importPath)
	if err != nil {
		return err
	}
	wasm = meter.JoinData(wasm)
	if len(wasm) > pack.LargestModule {
		return errors.Join(fmt.Errorf("%s has %d bytes, and Motley loads no module over %d MiB", t.name, len(wasm), pack.LargestModule>>20), t.printWeights(ctx, out))
	}
	packed, ending, err := pack.Pack(wasm)
	if err != nil {
		return err
	}
	file := t.name + ending
	fmt.Fprintf(out, "%s: %s\n", file, Size(len(packed)))
	if len(packed) > pack.ConfigMapSize {
		if err := t.printWeights(ctx, out); err != nil {
			return err
		}
		if mustFit {
			return fmt.Errorf("%s does not fit one ConfigMap", file)
		}
	}
	// A folder with two modules for one plugin is refused, so the other goes first.
	for _, other := range []string{pack.Zstd, pack.Brotli} {
		if other == ending {
			continue
		}
		if err := os.Remove(t.name + other); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return replaceFile(file, packed)
}

// replaceFile never shows half a module to a Motley that watches the folder. That ignores hidden files.
func replaceFile(file string, data []byte) error {
	hidden := "." + file
	if err := os.WriteFile(hidden, data, 0o644); err != nil {
		return errors.Join(err, os.RemoveAll(hidden))
	}
	return os.Rename(hidden, file)
}

// Size sets a packed module's size against the limit of a ConfigMap.
func Size(packed int) string {
	if spare := pack.ConfigMapSize - packed; spare >= 0 {
		return fmt.Sprintf("%d of a ConfigMap's %d bytes, %d KiB to spare", packed, pack.ConfigMapSize, spare>>10)
	}
	return fmt.Sprintf("%d bytes, over a ConfigMap's %d; `motley plugin push` splits it into %d parts",
		packed, pack.ConfigMapSize, (packed+pack.ConfigMapSize-1)/pack.ConfigMapSize)
}
