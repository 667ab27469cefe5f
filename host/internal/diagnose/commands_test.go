package diagnose

import (
	"os/exec"
	"strings"
	"testing"
)

func TestPrintedCommandsKeepAPluginsNamesAsText(t *testing.T) {
	for _, name := range []string{"plain", "two words", "$(echo no); it's *", "--all"} {
		advice := Commands{Flags: []string{"--namespace", "ns"}}.Release("pool", name)
		command := advice[strings.Index(advice, "`motley ")+len("`motley ") : strings.LastIndex(advice, "`")]
		got, err := exec.Command("sh", "-c", `printf '%s|' `+command).Output()
		want := "release|pool|" + name + "|--namespace|ns|"
		if name == "--all" {
			want = "release|--namespace|ns|--|pool|--all|"
		}
		if err != nil || string(got) != want {
			t.Errorf("a shell reads %s as %s (%v), want %s", command, got, err, want)
		}
	}
}
