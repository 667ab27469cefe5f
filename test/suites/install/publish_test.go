//go:build release

package install_test

import (
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/cosign"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/sim/registrysim"
)

// publisher is a registry on loopback that wants a token as ghcr.io does, and the tools that reach it.
type publisher struct {
	server        *registrysim.Registry
	registry, dir string
	env           []string
}

func newPublisher(t *testing.T) publisher {
	t.Helper()
	server, dir := registrysim.New(t, registrysim.Options{}), t.TempDir()
	server.Set(registrysim.Behaviour{Login: "token"})
	// These may have to be downloaded, which the proxy below would prevent.
	controlplane.Tool(t, "cosign")
	controlplane.Tool(t, "helm")
	// Loopback bypasses a proxy, so a tool that turned to Sigstore's services would end at the registry, which is none.
	p := publisher{server, server.Host + "/acme", dir, []string{
		"HTTPS_PROXY=http://" + server.Host, "NO_PROXY=", "no_proxy=", "TUF_MIRROR=http://" + server.Host, "TUF_ROOT=" + filepath.Join(dir, "tuf"),
		"COSIGN_PASSWORD=", "DOCKER_CONFIG=" + dir,
	}}
	p.run(t, "crane", "auth", "login", server.Host, "--username", registrysim.Username, "--password", registrysim.Password)
	return p
}

// publish returns the command behind `make publish`, for the release in a folder.
func (p publisher) publish(d dist, folder string, env ...string) *exec.Cmd {
	args := append([]string{folder, p.registry, "--key", filepath.Join(p.dir, "ours.key")}, cosign.Offline...)
	env = slices.Concat(p.env, []string{"VERSION=" + d.version, "CHART_VERSION=" + d.chartVersion()}, env)
	return command(modules.Root(), env, "hack/publish.sh", args...)
}

func (d dist) chartVersion() string {
	return strings.TrimSuffix(strings.TrimPrefix(d.chart, "motley-"), ".tgz")
}

// linked returns a folder of links into dist, so that a test's changes and signatures do not end up there.
func (d dist) linked(t *testing.T) string {
	t.Helper()
	links := t.TempDir()
	entries, err := os.ReadDir(d.dir)
	must(t, err)
	for _, entry := range entries {
		if entry.Name() != "SHA256SUMS.sigstore.json" {
			must(t, os.Symlink(filepath.Join(d.dir, entry.Name()), filepath.Join(links, entry.Name())))
		}
	}
	return links
}

func (p publisher) run(t *testing.T, tool string, args ...string) string {
	t.Helper()
	return run(t, p.dir, p.env, controlplane.Tool(t, tool), args...)
}

// verifies reports whether cosign accepts a signature under a public key.
func (p publisher) verifies(t *testing.T, key, verb string, args ...string) bool {
	t.Helper()
	offline := []string{verb, "--key", key, "--insecure-ignore-tlog"}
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
	// The folders are left out: ko's are read-only, so only root could unpack into them.
	run(t, root, nil, "tar", "-xf", files, "motley", "/ko-app/motley", "etc/ssl/certs/ca-certificates.crt")
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(read(t, root, "etc/ssl/certs/ca-certificates.crt"))) {
		t.Error("the image has no root certificates")
	}
	d.expectBinary(t, filepath.Join(root, "motley"), platform)
}

func TestReleaseIsPublishedAndSigned(t *testing.T) {
	d, p := readDist(t), newPublisher(t)
	p.run(t, "cosign", "generate-key-pair", "--output-key-prefix", "ours")
	p.run(t, "cosign", "generate-key-pair", "--output-key-prefix", "theirs")
	links, chartVersion := d.linked(t), d.chartVersion()
	pushed := strings.Fields(controlplane.Output(t, p.publish(d, links)))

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
		if want := image + "@" + strings.TrimSpace(read(t, d.dir, d.imageDigest())); !slices.Contains(pushed, want) {
			t.Errorf("it reports %q, without %s", pushed, want)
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
		p.server.Set(registrysim.Behaviour{})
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

func TestReleaseThatIsNotAsBuiltIsNotPublished(t *testing.T) {
	d, p := readDist(t), newPublisher(t)
	p.run(t, "cosign", "generate-key-pair", "--output-key-prefix", "ours")
	expectRefusal := func(want, folder string, env ...string) {
		t.Helper()
		output, err := p.publish(d, folder, env...).CombinedOutput()
		if requests := p.server.Requests(); err == nil || !strings.Contains(string(output), want) || len(requests) > 0 {
			t.Errorf("want the refusal %q, got %v after %d requests:\n%s", want, err, len(requests), output)
		}
	}
	changed := func(file, content string) string {
		folder := d.linked(t)
		top, _, _ := strings.Cut(file, "/")
		must(t, os.Remove(filepath.Join(folder, top)))
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, file)), 0o700))
		must(t, os.WriteFile(filepath.Join(folder, file), []byte(content), 0o600))
		return folder
	}
	expectRefusal("has changed since", changed(d.modules["robot"], "another module"))
	// `make image-layout` writes to the same folder.
	expectRefusal("image has changed since", changed("image/index.json", `{"schemaVersion": 2, "manifests": []}`))
	firstSum, _, _ := strings.Cut(read(t, d.dir, "SHA256SUMS"), "\n")
	expectRefusal("no complete release", changed("SHA256SUMS", firstSum+"\n"))
	expectRefusal("no complete release", d.linked(t), "VERSION=another")
	if built := os.Getenv("REGISTRY"); built != "" {
		expectRefusal("takes its image from "+built, d.linked(t), "REGISTRY="+p.registry)
	}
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
