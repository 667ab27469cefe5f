package build

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/internal/wasmbuild"
)

var errUnpublished = errors.New("if that version is not published, name the folder in a clone instead")

// target is a main package, and the name of its plugin.
type target struct {
	toolchain        wasmbuild.Toolchain
	importPath, name string
}

// listed is a package as go list describes it.
type listed struct {
	ImportPath, Name, Dir string
	Imports, Deps         []string
}

func list(ctx context.Context, toolchain wasmbuild.Toolchain, args ...string) ([]listed, error) {
	output, err := toolchain.Run(ctx, append([]string{"list", "-json=ImportPath,Name,Dir,Imports,Deps"}, args...)...)
	if err != nil {
		return nil, err
	}
	var packages []listed
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var p listed
		if err := decoder.Decode(&p); err != nil {
			return nil, err
		}
		packages = append(packages, p)
	}
	return packages, nil
}

// find returns the main packages that an argument matches. A module that it needs for that goes into scratch.
func find(ctx context.Context, arg, scratch string) ([]target, error) {
	toolchain, pattern, err := locate(ctx, arg, scratch)
	if err != nil {
		return nil, err
	}
	packages, err := list(ctx, toolchain, "--", pattern)
	if err != nil {
		return nil, err
	}
	var targets []target
	for _, p := range packages {
		if p.Name != "main" {
			continue
		}
		name, err := pluginName(p)
		if err != nil {
			return nil, err
		}
		targets = append(targets, target{toolchain, p.ImportPath, name})
	}
	if len(targets) == 0 {
		return nil, fmt.Errorf("%s has no package main, which is what a plugin is; `motley plugin new NAME` writes one", arg)
	}
	return targets, nil
}

// locate finds the module in which arg has a meaning. The go command by itself looks only at the current one.
func locate(ctx context.Context, arg, scratch string) (toolchain wasmbuild.Toolchain, pattern string, err error) {
	dir, wildcard := strings.CutSuffix(filepath.ToSlash(arg), "/...")
	switch info, err := os.Stat(dir); {
	case err == nil && !info.IsDir():
		return toolchain, "", fmt.Errorf("%s is a file: name the plugin's folder", arg)
	case err == nil && wildcard:
		return wasmbuild.Toolchain{Dir: dir}, "./...", nil
	case err == nil:
		return wasmbuild.Toolchain{Dir: dir}, ".", nil
	}
	pattern, _, versioned := strings.Cut(arg, "@")
	if !versioned {
		return toolchain, arg, nil
	}
	toolchain.Env = []string{"GOWORK=off", "GOFLAGS=-mod=mod"}
	if toolchain.Dir, err = os.MkdirTemp(scratch, ""); err != nil {
		return toolchain, "", err
	}
	if _, err := toolchain.Run(ctx, "mod", "init", "motley.invalid/build"); err != nil {
		return toolchain, "", err
	}
	if _, err := toolchain.Run(ctx, "get", "--", arg); err != nil {
		return toolchain, "", fmt.Errorf("%w\n%w", err, errUnpublished)
	}
	return toolchain, pattern, nil
}

func pluginName(p listed) (string, error) {
	file := filepath.Join(p.Dir, "plugin.yaml")
	name := strings.ToLower(path.Base(p.ImportPath))
	if data, err := os.ReadFile(file); err == nil {
		parsed, err := manifest.Parse(data)
		if err != nil {
			return "", fmt.Errorf("%s: %w", file, err)
		}
		name = cmp.Or(parsed.Name, name)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if err := manifest.CheckName(name); err != nil {
		return "", fmt.Errorf("%w; set name in %s", err, file)
	}
	return name, nil
}

// advise adds the next step to those of the go command's errors that do not give it.
func advise(err error) error {
	const (
		outsideWorkspace = "Add the plugin to the workspace with `go work use`, or set GOWORK=off"
		offline          = "Run `go mod download` once in the plugin's folder, with a module proxy in reach"
	)
	for _, known := range []struct{ symptom, advice string }{
		{"go.mod file not found", "Run this in a plugin's folder, or name a folder or PACKAGE@VERSION. `motley plugin new NAME` starts a plugin"},
		{"no Go files in", "Name the plugin's folder, or ./... for all below this one"},
		{"go.work", outsideWorkspace},
		{"current workspace", outsideWorkspace},
		{"replacement directory", "Point the replace line in the plugin's go.mod at a clone of Motley"},
		{"missing go.sum entry", "Run `go mod tidy` in the plugin's folder"},
		{"module lookup disabled", offline},
		{"dial tcp", offline},
	} {
		if strings.Contains(err.Error(), known.symptom) && !errors.Is(err, errUnpublished) {
			return fmt.Errorf("%w\n%s", err, known.advice)
		}
	}
	return err
}
