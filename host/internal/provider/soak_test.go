//go:build soak

package provider

import (
	"encoding/json"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestSoakModel(t *testing.T) { runModel(t, 1000, 2000, 600) }

func TestSoakModelWithPausesAndACap(t *testing.T) { runModel(t, firstLimitedSeed+1000, 500, 600) }

func TestSoakModelWithReplacements(t *testing.T) { runModel(t, firstReplacingSeed+1000, 500, 600) }

// fault puts a statement at the start of a function, wherever in its package that is and however it is written.
type fault struct{ rule, pkg, function, statement string }

// TestSoakModelCanFail compiles the provider with one fault at a time, and expects the quick model test to name the rule that it breaks.
func TestSoakModelCanFail(t *testing.T) {
	for _, f := range []fault{
		{ruleDrain, "guard", "underDrain", "return nil"},
		{ruleDrain, "router", "couldBe", `return ""`},
		{ruleEvidence, "guard", "withoutNode", "if m.Evidence == NoEvidence { m.Evidence = Ordered }"},
		{ruleStranded, "scaler", "startLifts", "return"},
		{ruleStall, "scaler", "keep", "return"},
		{ruleStall, "inventory", "Target", "return 0"},
		{ruleMaximum, "scaler", "mayCreate", "return true"},
		{ruleMaximum, "inventory", "stays", "return false"},
		{ruleListed, "router", "GroupOfSynthetic", "if g := r.inventory.Departed(providerID); g != nil { return g }"},
		{ruleJoined, "provider", "showsFailureLocked", "return in.Failure != nil"},
		{ruleDoubled, "inventory", "Send", `o.Name += "x"`},
		{rulePaused, "guard", "whilePaused", "return nil"},
		{rulePaused, "guard", "MayGrow", "g.PausedUp = nil"},
		{ruleCap, "scaler", "Budget", "return guard.Budget{Cap: s.MaxHourlyCost, Cost: g.Cost(s.Runner.Now()).Hourly, Price: g.Price()}"},
		{ruleCap, "inventory", "Cost", "return Cost{Machines: g.billed, Hourly: float64(g.billed) * g.Price()}"},
		{ruleReplace, "guard", "mayBegin", "o.Drained = true"},
		{ruleReplace, "replacer", "drain", "x.Drained = x.Tainted; if x.Tainted { a = &answer{about: x} }"},
		{ruleAgree, "inventory", "noteMissing", "return"},
	} {
		t.Run(f.function, func(t *testing.T) {
			var output []byte
			// A fault may break other rules too, so the first seed that fails need not name this one.
			for _, seeds := range []string{"-failfast", "-failfast=false"} {
				output, _ = exec.Command("go", "test", "-count=1", "-vet=off", "-overlay", f.overlay(t), "-run", "^TestModel", seeds, ".").CombinedOutput()
				if strings.Contains(string(output), "broken rule: "+f.rule) {
					return
				}
			}
			t.Errorf("the model did not catch it as %q:\n%.600s", f.rule, output)
		})
	}
}

// overlay writes the faulty file, and returns the path of an overlay that builds with it.
func (f fault) overlay(t *testing.T) string {
	files, _ := filepath.Glob(filepath.Join("..", f.pkg, "*.go")) // The pattern is well formed.
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		positions := token.NewFileSet()
		parsed, err := parser.ParseFile(positions, file, source, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range parsed.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && function.Name.Name == f.function {
				start := positions.Position(function.Body.Lbrace).Offset + 1
				return writeOverlay(t, file, slices.Insert(source, start, []byte(f.statement+";")...))
			}
		}
	}
	t.Fatalf("the package %s has no function %s", f.pkg, f.function)
	return ""
}

func writeOverlay(t *testing.T, file string, source []byte) string {
	faulty, overlay := filepath.Join(t.TempDir(), filepath.Base(file)), filepath.Join(t.TempDir(), "overlay.json")
	replacements, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{file: faulty}})
	if err := errors.Join(err, os.WriteFile(overlay, replacements, 0o600), os.WriteFile(faulty, source, 0o600)); err != nil {
		t.Fatal(err)
	}
	return overlay
}
