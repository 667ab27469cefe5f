package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/test/sim/proxmoxsim"
)

func TestTheDocumentedExampleScales(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{})
	page, err := os.ReadFile("../../docs/guides/clouds/proxmox.md")
	r.must(err)
	_, example, _ := strings.Cut(string(page), "```yaml")
	example, _, _ = strings.Cut(example, "```")
	var values struct {
		ClusterName string
		Manifests   map[string]struct{ Config json.RawMessage }
	}
	r.must(yaml.Unmarshal([]byte(example), &values))
	r.must(r.p.Configure(r.ctx, sdk.Settings{ClusterName: values.ClusterName, Config: values.Manifests["proxmox"].Config}))
	r.add("a")
	if group := r.workers(); len(group.Instances) != 1 || len(group.Warnings) > 0 {
		t.Errorf("the group is %+v", group)
	}
}
