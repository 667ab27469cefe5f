// Package scaffold writes a new plugin's module. Its templates are two of the examples, so they are compiled and tested as they stand.
package scaffold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/format"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/mod/module"

	"github.com/motley/motley"
	"github.com/motley/motley/internal/wasmbuild"
)

// exampleName is what the examples call their plugin.
const exampleName = "acme"

// The name becomes a URL scheme, a host name and a Secret's name.
var validName = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$`)

// Options says what to write.
type Options struct {
	// Dir ends in the plugin's name.
	Dir string
	// Module is the new module's path, by default example.com/NAME.
	Module  string
	Scaling bool
	// Checkout is a clone of Motley to take the SDK from.
	Checkout string
	// Version is this binary's, if a module proxy may have it.
	Version string
}

// files holds contents by slash-separated path.
type files map[string][]byte

// Write makes the module, and tells out what to do next. It overwrites nothing.
func Write(ctx context.Context, out io.Writer, opts Options) error {
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return err
	}
	name := strings.ToLower(filepath.Base(dir))
	if !validName.MatchString(name) {
		return fmt.Errorf("%.80q cannot be a plugin's name: use up to 63 letters, digits and hyphens, with a letter first and no hyphen last", filepath.Base(dir))
	}
	opts.Module = cmp.Or(opts.Module, "example.com/"+name)
	if err := module.CheckImportPath(opts.Module); err != nil {
		return fmt.Errorf("--module: %w", err)
	}
	all, err := example(opts, name)
	if err != nil {
		return err
	}
	sdk, err := chooseSDK(ctx, opts)
	if err != nil {
		return err
	}
	moduleFiles, err := sdk.moduleFiles(opts.Module)
	if err != nil {
		return err
	}
	maps.Copy(all, moduleFiles)
	if err := all.write(opts.Dir); err != nil {
		return err
	}

	fmt.Fprintf(out, "Wrote the plugin %s to %s.\n%s\n\n  cd %s\n", name, opts.Dir, sdk.note, opts.Dir)
	// Without a go command there is no workspace to mind, and `motley plugin build` says what to install.
	if workspace, _ := (wasmbuild.Toolchain{Dir: dir}).Run(ctx, "env", "GOWORK"); filepath.IsAbs(string(workspace)) {
		fmt.Fprintln(out, "  go work use .")
	}
	fmt.Fprintf(out, "  go test ./...\n  motley plugin build\n  motley plugin check %s.wasm.zst\n", name)
	return nil
}

func example(opts Options, name string) (files, error) {
	root := "examples/minimal"
	if opts.Scaling {
		root = "examples/rest"
	}
	source, err := embedded(root)
	if err != nil {
		return nil, err
	}
	rename := strings.NewReplacer(motley.Module+"/"+root, opts.Module, exampleName, name)
	all := files{".gitignore": []byte("*.wasm\n*.wasm.*\n")}
	for file, data := range source {
		data = []byte(rename.Replace(string(data)))
		switch path.Ext(file) {
		case ".go":
			if data, err = format.Source(data); err != nil {
				return nil, err
			}
		case ".yaml":
			// Unquoted, a name such as "no" or "null" is not text.
			data = []byte(strings.Replace(string(data), "name: "+name+"\n", "name: \""+name+"\"\n", 1))
		}
		all[strings.TrimPrefix(file, root+"/")] = data
	}
	return all, nil
}

func embedded(roots ...string) (files, error) {
	all := files{}
	for _, root := range roots {
		if err := fs.WalkDir(motley.Source, root, func(file string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				all[file], err = motley.Source.ReadFile(file)
			}
			return err
		}); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (all files) write(dir string) error {
	for file := range all {
		switch _, err := os.Lstat(filepath.Join(dir, file)); {
		case err == nil:
			return fmt.Errorf("%s already holds files of the same names as a new plugin's: choose another name, or remove it", dir)
		case !errors.Is(err, fs.ErrNotExist):
			return err
		}
	}
	for file, data := range all {
		file = filepath.Join(dir, file)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file, data, 0o644); err != nil {
			return err
		}
	}
	return nil
}
