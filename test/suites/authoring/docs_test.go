package authoring

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/motley/motley/examples/rest/fakecloud"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
)

func TestTutorial(t *testing.T) {
	t.Parallel()
	s, cluster := newShell(t), controlplane.Shared(t)
	api, namespace := serve(t, fakecloud.New()), cluster.Namespace(t)
	motley := s.watch(namespace, "--allow-url", api)

	free := controlplane.FreeAddress(t)
	// The commands find the tests' compiled modules in the default cache, and Go still finds its own.
	goCache := strings.TrimSpace(s.run("go", "env", "GOCACHE").text)
	s.run("sh", "-ec", `mkdir -p "$1" cache && ln -s "$1" cache/motley`, "-", modules.CacheDir())
	s.env = append(s.env, "XDG_CACHE_HOME="+s.dir+"/cache", "GOCACHE="+goCache, "NIMBUS_TOKEN=a-toy-token", "FAKECLOUD_URL=http://"+free,
		"PATH="+filepath.Dir(s.motley)+":"+filepath.Dir(controlplane.Tool(t, "kubectl"))+":"+os.Getenv("PATH"))
	local := strings.NewReplacer("https://api.nimbus.example/v1", api, "kube-system", namespace, "/tmp/fakecloud &", "./serve -listen "+free+" &", "/tmp/fakecloud", "./serve")

	cmd := s.command("sh", "-exc", local.Replace(script(s.read(inCheckout("docs/tutorial.md")))))
	// A step that fails would leave the fake cloud running.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		if cmd.Process != nil {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		}
		t.Fatalf("%v\n%s", err, output)
	}
	printed{t, string(output)}.has(`acme://7.*fixed`, "acme is accepted", "ok +scaling +deleted nimbus://1", "ok +groups +the listing is valid", "nimbus is accepted")
	if view := loop(t, motley.GRPC); view.Groups["nimbus/small"].Max != 5 {
		t.Errorf("Cluster Autoscaler hears %+v", view.Groups)
	}
}

func TestTheABIPageNamesEveryImportAndKey(t *testing.T) {
	t.Parallel()
	s := shell{T: t}
	page := s.read(inCheckout("docs/abi.md"))
	const key = `json:"(\w+)`
	for file, pattern := range map[string]string{
		"host/internal/wasm/sandbox/imports.go": `(?m)^\t\{"(\w+)", `,
		"sdk/abi/abi.go":                        key,
		"sdk/abi/listing.go":                    key,
		"sdk/abi/error.go":                      `(?:json:|Kind = )"(\w[\w-]*)`,
	} {
		names := regexp.MustCompile(pattern).FindAllStringSubmatch(s.read(inCheckout(file)), -1)
		if len(names) == 0 {
			t.Errorf("found no names in %s", file)
		}
		for _, name := range names {
			if !regexp.MustCompile("[`\"]" + name[1] + "[`\"(]").MatchString(page) {
				t.Errorf("docs/abi.md lacks %s, from %s", name[1], file)
			}
		}
	}
}
