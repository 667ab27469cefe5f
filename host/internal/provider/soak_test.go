//go:build soak

package provider

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestSoakModel(t *testing.T) { runModel(t, 1000, 2000, 600) }

// TestSoakModelCanFail compiles the provider with one fault at a time, and expects the quick model test to name the rule that it breaks.
func TestSoakModelCanFail(t *testing.T) {
	for _, fault := range []struct{ rule, file, right, wrong string }{
		{ruleReads, "groupid.go", "p.withdrawn[g.id] = w", "_ = w"},
		{ruleTarget, "group.go", "g.target = len(g.placeholders)", "g.target = 0"},
		{ruleListed, "routing.go", `ok && d.group.id != ""`, "ok"},
		{ruleDeleted, "scaledown.go", `why := p.whyPinned(n); why != ""`, `why := p.whyPinned(n); false`},
		{ruleJoined, "instance.go", "!in.joined && !in.Adopted && !p.nodeHasNameOf(in)", "!in.Adopted"},
		{ruleDoubled, "scaleup.go", "Name: ph.name,", "Name: fmt.Sprint(ph.name, ph.tries),"},
		{ruleAgree, "inventory.go", "in.changedAt > f.began ||", "in.changedAt > 0 ||"},
	} {
		t.Run(fault.rule, func(t *testing.T) {
			source, err := os.ReadFile(fault.file)
			if err != nil || strings.Count(string(source), fault.right) != 1 {
				t.Fatalf("%s must hold %q once: %v", fault.file, fault.right, err)
			}
			faulty, overlay := filepath.Join(t.TempDir(), fault.file), filepath.Join(t.TempDir(), "overlay.json")
			replacements, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{fault.file: faulty}})
			if err := errors.Join(err, os.WriteFile(overlay, replacements, 0o600),
				os.WriteFile(faulty, []byte(strings.Replace(string(source), fault.right, fault.wrong, 1)), 0o600)); err != nil {
				t.Fatal(err)
			}
			output, _ := exec.Command("go", "test", "-count=1", "-overlay", overlay, "-run", "^TestModel$", ".").CombinedOutput()
			if !strings.Contains(string(output), "broken rule: "+fault.rule) {
				t.Errorf("the model did not catch it:\n%.2000s", output)
			}
		})
	}
}
