package modules

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/motley/motley"
)

var notSource = regexp.MustCompile(`^(\.git|\.cache|bin|dist)$|\.wasm(\.\w+)?$`)

// Clone copies files and folders of the checkout, or "." for all, without anything that a build left. It returns the copy's root.
func Clone(tb testing.TB, paths ...string) string {
	tb.Helper()
	dir := tb.TempDir()
	for _, top := range paths {
		must(tb, fs.WalkDir(os.DirFS(Root()), top, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case notSource.MatchString(path) && entry.IsDir():
				return fs.SkipDir
			case !notSource.MatchString(path) && !entry.IsDir():
				write(tb, filepath.Join(dir, path), read(tb, filepath.Join(Root(), path)))
			}
			return nil
		}))
	}
	return dir
}

// Publish serves a clone as a released module from a folder. It returns the environment of a Go with
// an empty module cache, which can download only that and the dependencies that the tests were built with.
func Publish(tb testing.TB, clone, version string) []string {
	tb.Helper()
	var archive bytes.Buffer
	must(tb, zip.CreateFromDir(&archive, module.Version{Path: motley.Module, Version: version}, clone))
	proxy := tb.TempDir()
	for name, content := range map[string][]byte{
		"list":            []byte(version),
		version + ".info": fmt.Appendf(nil, `{"Version":%q}`, version),
		version + ".mod":  read(tb, filepath.Join(clone, "go.mod")),
		version + ".zip":  archive.Bytes(),
	} {
		write(tb, filepath.Join(proxy, motley.Module, "@v", name), content)
	}
	return append(emptyGo(tb, "file://"+proxy), "GONOPROXY=none")
}

// PublishInGit is Publish with no proxy between: it tags the clone in git, and makes git take that for the module's repository.
func PublishInGit(tb testing.TB, clone, version string) []string {
	tb.Helper()
	config := filepath.Join(tb.TempDir(), "gitconfig")
	write(tb, config, fmt.Appendf(nil, `
[user]
	name = test
	email = test@example.com
[url "file://%s"]
	insteadOf = https://%s
[protocol]
	allow = never
[protocol "file"]
	allow = always
`, clone, motley.Module))
	env := []string{"GIT_CONFIG_GLOBAL=" + config, "GIT_CONFIG_NOSYSTEM=1", "GONOPROXY=" + motley.Module}
	for _, args := range [][]string{{"init"}, {"add", "."}, {"commit", "--message", version}, {"tag", version}} {
		cmd := exec.Command("git", args...)
		cmd.Dir = clone
		cmd.Env = append(cmd.Environ(), env...)
		if output, err := cmd.CombinedOutput(); err != nil {
			tb.Fatalf("git %s: %v\n%s", args[0], err, output)
		}
	}
	return append(emptyGo(tb), env...)
}

// emptyGo gives Go an empty module cache. After the proxies, it downloads from the cache that the tests were built with.
func emptyGo(tb testing.TB, proxies ...string) []string {
	tb.Helper()
	cache, err := exec.Command("go", "env", "GOMODCACHE").Output()
	must(tb, err)
	proxies = append(proxies, "file://"+filepath.Join(strings.TrimSpace(string(cache)), "cache", "download"))
	empty := tb.TempDir()
	// Go leaves modules read-only, so that only root could remove them. A program that sets its own GOFLAGS would drop -modcacherw.
	tb.Cleanup(func() { must(tb, exec.Command("chmod", "-R", "u+w", empty).Run()) })
	return []string{
		"GOPROXY=" + strings.Join(proxies, ","), "GOSUMDB=off", "GOMODCACHE=" + empty,
		// With make's flags, the dependencies are already compiled.
		"GOFLAGS=-trimpath", "CGO_ENABLED=0",
	}
}

func read(tb testing.TB, file string) []byte {
	tb.Helper()
	content, err := os.ReadFile(file)
	must(tb, err)
	return content
}

// write makes every file executable, as the scripts must be.
func write(tb testing.TB, file string, content []byte) {
	tb.Helper()
	must(tb, os.MkdirAll(filepath.Dir(file), 0o700))
	must(tb, os.WriteFile(file, content, 0o700))
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
