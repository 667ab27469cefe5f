package scaffold

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/mod/modfile"

	"github.com/motley/motley"
	"github.com/motley/motley/internal/wasmbuild"
)

const (
	// pdkModule is all that the SDK needs. Go fetches none of the host's dependencies for a module that does not list them.
	pdkModule   = "github.com/extism/go-pdk"
	copyFolder  = "third_party/motley"
	unversioned = "v0.0.0"
)

// sdkSource is where a new module gets the SDK.
type sdkSource struct {
	version, sums string
	// replacement is a folder, for a version that no proxy has.
	replacement string
	note        string
}

// chooseSDK takes the SDK that matches this binary. A build from a clone has no
// version that a proxy is sure to know, so its SDK comes out of the binary itself.
func chooseSDK(ctx context.Context, opts Options) (sdkSource, error) {
	if opts.Checkout != "" {
		return fromCheckout(opts.Checkout)
	}
	why := "This build of Motley has no published version"
	if opts.Version != "" {
		if published, ok := download(ctx, opts.Version); ok {
			return published, nil
		}
		why = "Motley " + opts.Version + " could not be downloaded"
	}
	return sdkSource{version: unversioned, replacement: "./" + copyFolder, note: why + ", so its SDK is copied to " + copyFolder + "."}, nil
}

func fromCheckout(dir string) (sdkSource, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return sdkSource{}, err
	}
	if data, err := os.ReadFile(filepath.Join(dir, "go.mod")); err != nil || modfile.ModulePath(data) != motley.Module {
		return sdkSource{}, fmt.Errorf("--checkout: %s is not the top of a clone of Motley, where the go.mod of %s is", dir, motley.Module)
	}
	return sdkSource{version: unversioned, replacement: dir, note: "Its SDK is the one in " + dir + "."}, nil
}

func download(ctx context.Context, version string) (sdkSource, bool) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	outside := wasmbuild.Toolchain{Dir: os.TempDir(), Env: []string{"GOWORK=off"}}
	output, err := outside.Run(ctx, "mod", "download", "-json", motley.Module+"@"+version)
	var got struct{ Sum, GoModSum string }
	if err != nil || json.Unmarshal(output, &got) != nil {
		return sdkSource{}, false
	}
	return sdkSource{
		version: version, note: "Its SDK is " + version + ".",
		sums: fmt.Sprintf("%[1]s %[2]s %[3]s\n%[1]s %[2]s/go.mod %[4]s\n", motley.Module, version, got.Sum, got.GoModSum),
	}, true
}

// moduleFiles returns go.mod and go.sum as `go mod tidy` would leave them, and the SDK's copy if there is to be one.
func (s sdkSource) moduleFiles(path string) (files, error) {
	own, err := embedded("go.mod", "go.sum")
	if err != nil {
		return nil, err
	}
	parsed, err := modfile.ParseLax("go.mod", own["go.mod"], nil)
	if err != nil {
		return nil, err
	}
	var pdk, sums string
	for _, required := range parsed.Require {
		if required.Mod.Path == pdkModule {
			pdk = pdkModule + " " + required.Mod.Version
		}
	}
	for line := range strings.Lines(string(own["go.sum"])) {
		if strings.HasPrefix(line, pdk+" ") || strings.HasPrefix(line, pdk+"/go.mod ") {
			sums += line
		}
	}
	goMod := fmt.Appendf(nil, "module %s\n\ngo %s\n\nrequire %s %s\n\nrequire %s // indirect\n", path, parsed.Go.Version, motley.Module, s.version, pdk)
	if s.replacement != "" {
		goMod = fmt.Appendf(goMod, "\n// For a published SDK: go mod edit -dropreplace %[1]s -droprequire %[1]s && go mod tidy\nreplace %[1]s => %[2]s\n", motley.Module, modfile.AutoQuote(s.replacement))
	}
	all := files{"go.mod": goMod, "go.sum": []byte(sums + s.sums)}
	if s.replacement != "./"+copyFolder {
		return all, nil
	}

	source, err := embedded("LICENSE", "sdk", "internal/rehearsal")
	if err != nil {
		return nil, err
	}
	source["go.mod"] = fmt.Appendf(nil, "module %s\n\ngo %s\n\nrequire %s\n", motley.Module, parsed.Go.Version, pdk)
	for file, data := range source {
		if !strings.HasSuffix(file, "_test.go") {
			all[copyFolder+"/"+file] = data
		}
	}
	return all, nil
}
