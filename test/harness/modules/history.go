package modules

import (
	"bytes"
	"os/exec"
	"testing"
)

// FirstRelease is the commit whose plugins must work for as long as Motley speaks ABI 1.
const FirstRelease = "e2e55c2"

// FromHistory copies files and folders of a commit, and returns the copy's root.
// It skips the test where git does not have that commit, as in a shallow clone or an archive.
func FromHistory(tb testing.TB, commit string, paths ...string) string {
	tb.Helper()
	if output, err := exec.Command("git", "-C", Root(), "cat-file", "-e", commit+"^{commit}").CombinedOutput(); err != nil {
		tb.Skipf("git does not have the commit %s: %v %s", commit, err, output)
	}
	archive, err := exec.Command("git", append([]string{"-C", Root(), "archive", commit}, paths...)...).Output()
	must(tb, err)
	dir := tb.TempDir()
	unpack := exec.Command("tar", "-x", "-C", dir)
	unpack.Stdin = bytes.NewReader(archive)
	must(tb, unpack.Run())
	return dir
}
