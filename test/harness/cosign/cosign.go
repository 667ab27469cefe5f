// Package cosign runs the real cosign with keys of a test's own. It contacts nothing but the registry that it is given.
package cosign

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
)

// Offline turns off the transparency log, and the fetch of Sigstore's signing config through TUF.
var Offline = []string{"--tlog-upload=false", "--use-signing-config=false"}

var obtain = sync.OnceValues(exec.Command("sh", filepath.Join(modules.Root(), "hack", "test-tool.sh"), "cosign").Output)

// Path skips the test if cosign cannot be had. .ci/run fails without it.
func Path(tb testing.TB) string {
	tb.Helper()
	path, err := obtain()
	if err != nil {
		tb.Skip("hack/test-tool.sh cannot obtain cosign:", err)
	}
	return strings.TrimSpace(string(path))
}

// Key is a key pair.
type Key struct {
	// Public is the path of cosign.pub.
	Public string

	tb  testing.TB
	dir string
}

// NewKey makes a key pair, or imports a private key in PEM if one is given.
func NewKey(tb testing.TB, private ...byte) Key {
	tb.Helper()
	k := Key{tb: tb, dir: tb.TempDir()}
	k.Public = filepath.Join(k.dir, "cosign.pub")
	if private == nil {
		k.run("generate-key-pair")
	} else {
		k.run("import-key-pair", "--key", k.write("private.pem", private), "--output-key-prefix", "cosign")
	}
	return k
}

// SignBlob returns the bundle that sign-blob writes.
func (k Key) SignBlob(data []byte, flags ...string) []byte {
	k.tb.Helper()
	k.sign("sign-blob", append(flags, "--bundle", "bundle", k.write("blob", data))...)
	bundle, err := os.ReadFile(filepath.Join(k.dir, "bundle"))
	if err != nil {
		k.tb.Fatal(err)
	}
	return bundle
}

// SignBare returns the signature that sign-blob prints.
func (k Key) SignBare(data []byte) []byte {
	k.tb.Helper()
	return []byte(k.sign("sign-blob", "--new-bundle-format=false", k.write("blob", data)))
}

// Sign signs an image in its registry.
func (k Key) Sign(image string, flags ...string) {
	k.tb.Helper()
	k.sign("sign", append(flags, image)...)
}

// Attest puts a statement about an image into its registry, which is no signature of it.
func (k Key) Attest(image string) {
	k.tb.Helper()
	k.sign("attest", "--type", "https://example.com/scan/v1", "--predicate", k.write("scan.json", []byte(`{"malware": true}`)), image)
}

func (k Key) sign(command string, args ...string) string {
	k.tb.Helper()
	return k.run(slices.Concat([]string{command, "--key", "cosign.key", "--yes"}, Offline, args)...)
}

func (k Key) run(args ...string) string {
	k.tb.Helper()
	cmd := exec.Command(Path(k.tb), args...)
	cmd.Dir, cmd.Env = k.dir, []string{"HOME=" + k.dir, "COSIGN_PASSWORD="}
	return controlplane.Output(k.tb, cmd)
}

func (k Key) write(name string, data []byte) string {
	k.tb.Helper()
	if err := os.WriteFile(filepath.Join(k.dir, name), data, 0o600); err != nil {
		k.tb.Fatal(err)
	}
	return name
}
