//go:build release

package install_test

import (
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/cosign"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/modules"
)

// publisher is a registry on loopback, and the tools that reach it.
type publisher struct {
	registry, dir string
	env           []string
}

func newPublisher(t *testing.T) publisher {
	t.Helper()
	address, dir := controlplane.FreeAddress(t), t.TempDir()
	controlplane.StartProcess(t, command("", nil, controlplane.Tool(t, "crane"), "registry", "serve", "--address", address))
	eventually(t, "the registry answers", func() bool {
		reply, err := http.Get("http://" + address + "/v2/")
		return err == nil && reply.Body.Close() == nil
	})
	// These may have to be downloaded, which the proxy below would prevent.
	controlplane.Tool(t, "cosign")
	controlplane.Tool(t, "helm")
	// Loopback bypasses a proxy, so a tool that turned to Sigstore's services would end at the registry, which is none.
	return publisher{address + "/acme", dir, []string{
		"HTTPS_PROXY=http://" + address, "NO_PROXY=", "no_proxy=", "COSIGN_PASSWORD=", "DOCKER_CONFIG=" + dir, "TUF_ROOT=" + filepath.Join(dir, "tuf"),
	}}
}

func (p publisher) run(t *testing.T, tool string, args ...string) string {
	t.Helper()
	return run(t, p.dir, p.env, controlplane.Tool(t, tool), args...)
}

// verifies reports whether cosign accepts a signature under a public key.
func (p publisher) verifies(t *testing.T, key, verb string, args ...string) bool {
	t.Helper()
	offline := []string{verb, "--key", key, "--insecure-ignore-tlog", "--trusted-root", "root.json"}
	output, err := command(p.dir, p.env, controlplane.Tool(t, "cosign"), append(offline, args...)...).CombinedOutput()
	if err != nil {
		t.Logf("cosign %s under %s: %s", verb, key, output)
	}
	return err == nil
}

// expectImage unpacks one platform's image, and checks what a pod needs of it.
func (p publisher) expectImage(t *testing.T, d dist, image, platform string) {
	t.Helper()
	type imageConfig struct {
		OS, Architecture string
		Config           struct {
			User            string
			Entrypoint, Cmd []string
		}
	}
	got := decode[imageConfig](t, p.run(t, "crane", "config", "--platform", platform, image))
	if got.OS+"/"+got.Architecture != platform || got.Config.User != "65532:65532" ||
		!slices.Equal(got.Config.Entrypoint, []string{"/motley"}) || !slices.Equal(got.Config.Cmd, []string{"serve"}) {
		t.Errorf("the image for %s has %+v", platform, got)
	}
	root, files := t.TempDir(), filepath.Join(t.TempDir(), "files.tar")
	p.run(t, "crane", "export", "--platform", platform, image, files)
	run(t, root, nil, "tar", "-xf", files, "--exclude=*kodata*", "--exclude=*var/run*")
	// ko makes the binary's folder read-only, which would keep it from being removed.
	run(t, root, nil, "chmod", "-R", "u+w", ".")
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(read(t, root, "etc/ssl/certs/ca-certificates.crt"))) {
		t.Error("the image has no root certificates")
	}
	d.expectBinary(t, filepath.Join(root, "motley"), platform)
}

func TestReleaseIsPublishedAndSigned(t *testing.T) {
	d, p := readDist(t), newPublisher(t)
	p.run(t, "cosign", "generate-key-pair", "--output-key-prefix", "ours")
	p.run(t, "cosign", "generate-key-pair", "--output-key-prefix", "theirs")
	p.run(t, "cosign", "trusted-root", "create", "--out", "root.json")
	// The signature by this test's key must not end up in dist.
	links := t.TempDir()
	entries, err := os.ReadDir(d.dir)
	must(t, err)
	for _, entry := range entries {
		if entry.Name() != "SHA256SUMS.sigstore.json" {
			must(t, os.Symlink(filepath.Join(d.dir, entry.Name()), filepath.Join(links, entry.Name())))
		}
	}
	chartVersion := strings.TrimSuffix(strings.TrimPrefix(d.chart, "motley-"), ".tgz")
	args := append([]string{links, p.registry, "--key", filepath.Join(p.dir, "ours.key")}, cosign.Offline...)
	pushed := strings.Fields(run(t, modules.Root(), append(p.env, "VERSION="+d.version, "CHART_VERSION="+chartVersion), "hack/publish.sh", args...))

	image, chart := p.registry+"/motley:"+d.version, p.registry+"/charts/motley"
	plugin := func(name string) string { return p.registry + "/motley/plugins/" + name + ":" + d.version }

	t.Run("signatures", func(t *testing.T) {
		references := []string{image, chart + ":" + chartVersion}
		for name := range d.modules {
			references = append(references, plugin(name))
		}
		if len(pushed) != len(references) {
			t.Errorf("it reports %q, want %q", pushed, references)
		}
		// A node may pull one platform's image by its digest.
		for _, platform := range d.imagePlatforms() {
			references = append(references, strings.TrimSpace(p.run(t, "crane", "digest", "--full-ref", "--platform", platform, image)))
		}
		for _, reference := range references {
			if !p.verifies(t, "ours.pub", "verify", reference) {
				t.Errorf("%s is not signed", reference)
			}
		}
		sums := []string{"--bundle", filepath.Join(links, "SHA256SUMS.sigstore.json"), filepath.Join(d.dir, "SHA256SUMS")}
		if !p.verifies(t, "ours.pub", "verify-blob", sums...) {
			t.Error("SHA256SUMS is not signed")
		}
		if p.verifies(t, "theirs.pub", "verify-blob", sums...) || p.verifies(t, "theirs.pub", "verify", image) {
			t.Error("a signature passes under another key")
		}
	})
	for _, platform := range d.imagePlatforms() {
		t.Run(platform, func(t *testing.T) { p.expectImage(t, d, image, platform) })
	}
	t.Run("chart", func(t *testing.T) {
		p.run(t, "helm", "pull", "--plain-http", "oci://"+chart, "--version", chartVersion)
		if read(t, p.dir, d.chart) != read(t, d.dir, d.chart) {
			t.Error("Helm pulls another chart than dist has")
		}
	})
	t.Run("plugin", func(t *testing.T) {
		folder := t.TempDir()
		must(t, os.WriteFile(filepath.Join(folder, "dedicated.yaml"), []byte("image: "+plugin("robot")), 0o600))
		status := install.Serve(t, filepath.Join(d.dir, runtime.GOOS, runtime.GOARCH, "motley"), nil,
			"--plugins="+folder, "--trusted-key="+filepath.Join(p.dir, "ours.pub"), "--cache-dir="+t.TempDir()).Status()
		digests := map[string]string{}
		for _, loaded := range status.Plugins {
			digests[loaded.Name] = loaded.ActiveDigest
		}
		if digests["dedicated"] == "" || digests["dedicated"] != digests["robot"] {
			t.Errorf("the published module should run under --trusted-key, and be the bundled one: %+v", status.Plugins)
		}
	})
}

// No engine runs in tests, so a script takes the archive that one would load, and crane reads that as Docker's.
func TestReleaseMakeImageLoadsAnImageByItsName(t *testing.T) {
	const name = "example.com/motley:mine"
	d, p := readDist(t), newPublisher(t)
	engine, archive := filepath.Join(p.dir, "engine"), filepath.Join(p.dir, "image.tar")
	must(t, os.WriteFile(engine, []byte("#!/bin/sh\n[ \"$1 $2\" = 'load --input' ] && cp \"$3\" '"+archive+"'\n"), 0o700))
	run(t, modules.Root(), nil, "make", "image", "CONTAINER_TOOL="+engine, "IMAGE="+name, "VERSION="+d.version, "IMAGE_PLATFORMS=linux/"+runtime.GOARCH)

	images := decode[[]struct{ RepoTags []string }](t, run(t, "", nil, "tar", "-xOf", archive, "manifest.json"))
	if len(images) != 1 || !slices.Equal(images[0].RepoTags, []string{name}) {
		t.Errorf("the engine gets %+v", images)
	}
	p.run(t, "crane", "push", archive, p.registry+"/loaded")
	p.expectImage(t, d, p.registry+"/loaded", "linux/"+runtime.GOARCH)
}
