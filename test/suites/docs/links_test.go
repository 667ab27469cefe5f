// Package docs checks the manual's links. Its commands are checked beside the command line, in host/cmd/motley.
package docs

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/motley/motley/test/harness/manual"
	"github.com/motley/motley/test/harness/modules"
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, fault := range brokenLinks(os.DirFS(modules.Root()), manual.Pages(t)) {
		t.Error(fault)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := fstest.MapFS{"docs/b.md": {}, "a.md": {}, "main.go": {}}
	pages := []manual.Page{
		manual.Parse("a.md", []byte("# The `--http` flag, again\n# Twice\n# Twice\n")),
		manual.Parse("docs/b.md", []byte("# Own\n[1](../a.md#the---http-flag-again) [2](../a.md#twice-1) [3](#own) [4](../main.go#L1) [5](https://example.test/x) `[6](code)`\n\n"+
			"[7](a.md)\n\n| Table |\n|---|\n| [8](../a.md#twice-2) |\n\n![9](../../outside.png)\n")),
	}
	want := []string{"docs/b.md:4: a.md leads to no file", "docs/b.md:8: ../a.md#twice-2 leads to no heading", "docs/b.md:10: ../../outside.png leads to no file"}
	if got := brokenLinks(files, pages); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func brokenLinks(files fs.FS, pages []manual.Page) (faults []string) {
	anchors := map[string]map[string]bool{}
	for _, page := range pages {
		anchors[page.Path] = page.Anchors
	}
	for _, page := range pages {
		for _, link := range page.Links {
			fault := func(what string) { faults = append(faults, fmt.Sprintf("%s: %s %s", link.Place, link.Target, what)) }
			target, err := url.Parse(link.Target)
			if err != nil {
				fault("is no URL")
				continue
			}
			if target.IsAbs() {
				continue
			}
			file := page.Path
			if target.Path != "" {
				file = path.Join(path.Dir(page.Path), target.Path)
			}
			if _, err := fs.Stat(files, file); err != nil {
				fault("leads to no file")
			} else if target.Fragment != "" && strings.HasSuffix(file, ".md") && !anchors[file][target.Fragment] {
				fault("leads to no heading")
			}
		}
	}
	return faults
}
