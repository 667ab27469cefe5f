package autobuild

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/motley/motley"
	"github.com/motley/motley/plugins"
)

// tree holds source files by their path in Motley's Go module.
type tree map[string][]byte

// sourceOf returns all that the go command needs to build a bundled plugin, but for the modules that go.sum names.
func sourceOf(plugin string) (tree, error) {
	t := tree{}
	for _, top := range []string{"go.mod", "go.sum", "sdk"} {
		if err := t.add(motley.Source, top, "."); err != nil {
			return nil, err
		}
	}
	return t, t.add(plugins.Source, plugin, "plugins")
}

func (t tree) add(files fs.FS, top, under string) error {
	return fs.WalkDir(files, top, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(file, "_test.go") {
			return err
		}
		t[path.Join(under, file)], err = fs.ReadFile(files, file)
		return err
	})
}

func (t tree) digest() string {
	sum := sha256.New()
	for _, file := range slices.Sorted(maps.Keys(t)) {
		fmt.Fprintf(sum, "%q %x\n", file, sha256.Sum256(t[file]))
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func (t tree) write(dir string) error {
	for file, data := range t {
		file = filepath.Join(dir, file)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(file, data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
