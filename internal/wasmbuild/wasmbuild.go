// Package wasmbuild compiles a Go package to a plugin module.
package wasmbuild

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Toolchain runs the go command for plugins.
type Toolchain struct {
	// Dir is where it runs. Empty means the current folder.
	Dir string
	// Env is added to the environment.
	Env []string
}

// Run returns what the go command prints. Its error carries go's own message.
func (t Toolchain) Run(ctx context.Context, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = t.Dir
	cmd.Env = append(append(cmd.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0"), t.Env...)
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("there is no go command in PATH: install Go from https://go.dev/dl")
	case err != nil:
		return nil, fmt.Errorf("go %s: %w\n%s", args[0], err, strings.TrimSpace(complaint.String()))
	}
	return output, nil
}

// Build compiles pkg. The same source and Go version give the same bytes, wherever they lie.
// Stripping leaves Go's own line table, so a panic still names its file and line.
func (t Toolchain) Build(ctx context.Context, pkg string) ([]byte, error) {
	return t.link(ctx, pkg, "-s -w -buildid=")
}

// BuildNamed is Build with a name section, which says what each function is.
func (t Toolchain) BuildNamed(ctx context.Context, pkg string) ([]byte, error) {
	return t.link(ctx, pkg, "-w -buildid=")
}

func (t Toolchain) link(ctx context.Context, pkg, ldflags string) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "motley-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	out := filepath.Join(scratch, "plugin.wasm")
	if _, err := t.Run(ctx, "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags="+ldflags, "-o", out, pkg); err != nil {
		return nil, err
	}
	return os.ReadFile(out)
}
