package text

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestAShellReadsTheWordsBack(t *testing.T) {
	words := []string{"hcloud://7", "a=1,b=50%", "", "two words", "it's", `"$HOME"`, "$(echo x)", "`echo x`", "*", "~", "#x", "a;b", "{a,b}", `back\slash`, "line\nbreak", "plain\n"}
	printed, err := exec.Command("sh", "-c", `printf '%s\0' `+ShellWords(words...)).Output()
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Split(strings.TrimSuffix(string(printed), "\x00"), "\x00"); !slices.Equal(got, words) {
		t.Errorf("the shell read %q", got)
	}
	if got := ShellWords(words[:2]...); got != "hcloud://7 a=1,b=50%" {
		t.Errorf("plain words became %s", got)
	}
}
