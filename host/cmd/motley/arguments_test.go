package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func runCommand(t *testing.T, args ...string) (string, error) {
	var out strings.Builder
	root := rootCommand()
	root.SetOut(&out)
	root.SetArgs(args)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func TestAGroupsIDMayEndInACarriageReturn(t *testing.T) {
	dir := t.TempDir()
	const stored = `{"version":1,"holder":"h","history":[{"action":"created","group":"w","machine":"w-1"}]}`
	if err := os.WriteFile(filepath.Join(dir, "state.json"), []byte(stored), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := runCommand(t, "history", "w\r", "--state-dir", dir); err != nil || !strings.Contains(out, "w-1") {
		t.Errorf("it printed %q, %v", out, err)
	}
}

func TestACapPastTheLimitNamesIt(t *testing.T) {
	if _, err := runCommand(t, "serve", "--max-hourly-cost", "1e13"); err == nil || !strings.Contains(err.Error(), "at most 1000000000000") {
		t.Errorf("got %v", err)
	}
}
