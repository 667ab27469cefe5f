//go:build release

package install_test

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/motley/motley"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
)

// dist is what `make release` has left.
type dist struct {
	dir, version, chart string
	platforms           []string
	// modules holds each plugin's file by the plugin's name.
	modules map[string]string
}

func readDist(t *testing.T) dist {
	t.Helper()
	d := dist{dir: filepath.Join(modules.Root(), "dist"), platforms: strings.Fields(os.Getenv("DIST_PLATFORMS")), modules: map[string]string{}}
	if len(d.platforms) == 0 {
		t.Fatal("run this through `make release test-release`")
	}
	d.version = strings.TrimSuffix(strings.TrimPrefix(d.one(t, "motley_*_source.spdx.json"), "motley_"), "_source.spdx.json")
	d.chart = d.one(t, "motley-*.tgz")
	manifests, _ := filepath.Glob(filepath.Join(modules.Root(), "plugins", "*", "plugin.yaml"))
	for _, manifest := range manifests {
		name := filepath.Base(filepath.Dir(manifest))
		d.modules[name] = d.one(t, name+".wasm.*")
	}
	return d
}

func (d dist) one(t *testing.T, pattern string) string {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(d.dir, pattern))
	if len(files) != 1 {
		t.Fatalf("`make release` should leave one %s, and dist has %q", pattern, files)
	}
	return filepath.Base(files[0])
}

func (d dist) archive(platform string) string {
	return fmt.Sprintf("motley_%s_%s.tar.gz", d.version, strings.ReplaceAll(platform, "/", "_"))
}

func (d dist) imagePlatforms() []string {
	return slices.DeleteFunc(slices.Clone(d.platforms), func(platform string) bool { return !strings.HasPrefix(platform, "linux/") })
}

func (d dist) binarySBOMs() (files []string) {
	for _, platform := range d.platforms {
		files = append(files, d.archive(platform)+".spdx.json")
	}
	for _, platform := range d.imagePlatforms() {
		files = append(files, fmt.Sprintf("motley_%s_image_%s.spdx.json", d.version, filepath.Base(platform)))
	}
	return files
}

func (d dist) imageDigest() string { return "motley_" + d.version + "_image.digest" }

func (d dist) sourceSBOM() string { return "motley_" + d.version + "_source.spdx.json" }

// expectBinary checks what can be checked on any machine, and runs the binary if it is for this one.
func (d dist) expectBinary(t *testing.T, binary, platform string) {
	t.Helper()
	info, err := buildinfo.ReadFile(binary)
	must(t, err)
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	if got := settings["GOOS"] + "/" + settings["GOARCH"]; got != platform || settings["CGO_ENABLED"] != "0" || settings["-trimpath"] != "true" {
		t.Errorf("the binary for %s is built with %v", platform, settings)
	}
	content := []byte(read(t, binary))
	for _, file := range d.modules {
		if !bytes.Contains(content, []byte(read(t, d.dir, file))) {
			t.Errorf("the binary for %s lacks the release's %s", platform, file)
		}
	}
	if platform == runtime.GOOS+"/"+runtime.GOARCH {
		expectReleased(t, binary, d.version)
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func TestReleaseHasEveryFileAndItsChecksum(t *testing.T) {
	d := readDist(t)
	files := slices.Concat(d.binarySBOMs(), slices.Collect(maps.Values(d.modules)), []string{d.chart, d.imageDigest(), d.sourceSBOM()})
	for _, platform := range d.platforms {
		files = append(files, d.archive(platform))
	}
	var want []string
	for _, file := range files {
		want = append(want, fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, d.dir, file))), file))
	}
	if got := read(t, d.dir, "SHA256SUMS"); !slices.Equal(slices.Sorted(strings.Lines(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("SHA256SUMS has\n%s\nwant\n%s", got, strings.Join(want, ""))
	}

	entries, err := os.ReadDir(d.dir)
	must(t, err)
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && !slices.Contains(files, name) && !strings.HasPrefix(name, "SHA256SUMS") {
			t.Errorf("%s would be published, and no signature would cover it", name)
		}
	}
}

func TestReleaseArchivesHoldTheBinary(t *testing.T) {
	d := readDist(t)
	for _, platform := range d.platforms {
		t.Run(platform, func(t *testing.T) {
			dir := t.TempDir()
			run(t, dir, nil, "tar", "-xzf", filepath.Join(d.dir, d.archive(platform)))
			if read(t, dir, "LICENSE") != read(t, modules.Root(), "LICENSE") {
				t.Error("the archive has another licence")
			}
			d.expectBinary(t, filepath.Join(dir, "motley"), platform)
		})
	}
}

func TestReleaseSBOMsNameTheDependencies(t *testing.T) {
	type spdx struct {
		Packages []struct{ Name, VersionInfo string }
	}
	d := readDist(t)
	expect := func(file, dependency string) {
		want := strings.TrimSpace(run(t, modules.Root(), nil, "go", "list", "-m", dependency))
		for _, p := range decode[spdx](t, read(t, d.dir, file)).Packages {
			if p.Name+" "+p.VersionInfo == want {
				return
			}
		}
		t.Errorf("%s lacks %s", file, want)
	}
	for _, file := range d.binarySBOMs() {
		expect(file, "github.com/tetratelabs/wazero")
	}
	// Only the plugins use this one.
	expect(d.sourceSBOM(), "github.com/extism/go-pdk")
}

func TestReleaseChartRunsTheReleasedImage(t *testing.T) {
	d := readDist(t)
	args := []string{"template", "motley", filepath.Join(d.dir, d.chart), "--kube-version=1.34.0", "--set=clusterName=test"}
	repository := os.Getenv("REGISTRY") + "/motley"
	if os.Getenv("REGISTRY") == "" {
		repository = "example.com/motley"
		args = append(args, "--set=image.repository="+repository)
	}
	if got, want := run(t, "", nil, controlplane.Tool(t, "helm"), args...), repository+":"+d.version; !strings.Contains(got, want) {
		t.Errorf("the chart does not run %s:\n%s", want, got)
	}
}

func TestReleaseNamesAreCleanedOrRefused(t *testing.T) {
	for variable, want := range map[string]string{
		"REGISTRY=GHCR.io/Acme/":        "'ghcr.io/acme'",
		"REGISTRY=127.0.0.1:5000":       "'127.0.0.1:5000'",
		"REGISTRY=https://ghcr.io/acme": "write a host and a path",
		"REGISTRY=acme":                 "write a host and a path",
		"VERSION=v1.2.3-rc.1":           "CHART_VERSION='1.2.3-rc.1'",
		"VERSION=0123456-dirty":         "CHART_VERSION='0.0.0-build-0123456-dirty'",
		"VERSION=2026.01.05_2":          "CHART_VERSION='0.0.0-build-2026-01-05-2'",
		"VERSION=v1.2.3+mine":           "the tag of an image",
	} {
		output, err := command(modules.Root(), nil, "make", "check-names", variable).CombinedOutput()
		if err == nil {
			output = []byte(run(t, modules.Root(), nil, "make", "--dry-run", "--assume-old=check-names", "publish", variable))
		}
		if !strings.Contains(string(output), want) {
			t.Errorf("%s: want %s in\n%s", variable, want, output)
		}
	}
}

func TestReleaseGoInstallFromGitBuildsPluginsOnFirstUse(t *testing.T) {
	bin := t.TempDir()
	env := modules.PublishInGit(t, modules.Clone(t, "."), version)
	run(t, bin, append(env, "GOBIN="+bin), "go", "install", motley.Module+"/host/cmd/motley@latest")
	expectVersion(t, filepath.Join(bin, "motley"), version)
	expectBuildsOnFirstUse(t, filepath.Join(bin, "motley"), env...)
}
