package authoring

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/cosign"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/sim/registrysim"
)

var consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")

// The page's commands run as written, and print what it shows, but for digests and sizes.
func TestTheGuideToSigning(t *testing.T) {
	t.Parallel()
	tools, namespace := filepath.Dir(cosign.Path(t)), controlplane.Shared(t).Namespace(t)
	s, registry := newShell(t), registrysim.New(t, registrysim.Options{})
	goCache := strings.TrimSpace(s.run("go", "env", "GOCACHE").text)
	s.run("sh", "-ec", `mkdir -p "$1" cache && ln -s "$1" cache/motley`, "-", modules.CacheDir())
	s.env = append(s.env, "COSIGN_PASSWORD=", "DOCKER_CONFIG="+s.dir, "XDG_CACHE_HOME="+s.dir+"/cache", "GOCACHE="+goCache,
		"PATH="+strings.Join([]string{filepath.Dir(s.motley), tools, os.Getenv("PATH")}, ":"))
	page := strings.NewReplacer("kube-system", namespace, "registry.example", registry.Host).Replace(s.read(inCheckout("docs/guides/signing.md")))
	var blocks []string
	for _, block := range consoleBlock.FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, block[1])
	}

	s.replay(blocks[0])
	s.watch(namespace, "--trusted-key", filepath.Join(s.dir, "cosign.pub"), "--allow-url", "http://"+registry.Host)
	s.replay(strings.Join(blocks[1:], ""))

	s.write("plugins/acme.yaml", "image: "+registry.Host+"/team/acme:1.0")
	route := []string{"route", "--plugins", "plugins", "acme://7", "--trusted-key"}
	s.run("motley", append(route, "cosign.pub")...).has(`acme://7 +acme +fixed`)
	stranger := cosign.NewKey(t)
	s.run("motley", append(route, stranger.Public)...).has("not by a trusted key", `acme://7 +- +unmanaged`)
	s.fails(append(route, "cosign.key")...).has("--trusted-key: cosign.key: .*must hold a public key")
	plan := []string{"plan", "-n", namespace, "--allow-url", "http://" + registry.Host, "-o", "json", "--trusted-key"}
	s.fails(append(plan, "cosign.pub")...).has(`"signedBy"`, "no group") // The plugin runs, but a plan needs something to scale.
	s.fails(append(plan, stranger.Public)...).has("not by a trusted key")

	s.write("stale.json", string(stranger.SignBlob([]byte("an earlier build"))))
	s.write("none.yaml", "{}")
	s.fails("plugin", "push", "acme/acme.wasm.zst", "--manifest", "none.yaml", "--signature", "stale.json", "--dry-run").has("sign the module again")
	s.fails("plugin", "push", "acme/acme.wasm.zst", "--dry-run").has("names an image")
}

// replay runs the commands of a transcript in one shell. A line of three dots stands for any output.
func (s shell) replay(transcript string) {
	s.Helper()
	var script, want strings.Builder
	varying := regexp.MustCompile(`\b[0-9a-f]{64}\b|\b[0-9]{3,}\b`)
	for line := range strings.Lines(transcript) {
		switch command, isCommand := strings.CutPrefix(line, "$ "); {
		case isCommand && strings.HasPrefix(command, "cosign sign") && !strings.Contains(command, strings.Join(cosign.Offline, " ")):
			s.Fatalf("this would reach Sigstore: %s", command)
		case isCommand:
			script.WriteString(command)
		case line == "...\n":
			want.WriteString(`(?s:.*)`)
		default:
			want.WriteString(varying.ReplaceAllString(regexp.QuoteMeta(line), `[0-9a-f]+`))
		}
	}
	s.run("sh", "-c", script.String()).has("^" + want.String() + "$")
}
