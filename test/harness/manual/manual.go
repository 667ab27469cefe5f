// Package manual reads the project's Markdown pages as GitHub shows them, for the tests that keep them true.
package manual

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/motley/motley/test/harness/modules"
)

// Page is one Markdown file.
type Page struct {
	// Path is relative to the checkout.
	Path    string
	Anchors map[string]bool
	Links   []Link
	Code    []Code
}

// Link is a link or an image.
type Link struct{ Place, Target string }

// Code is a code block, or code within a sentence.
type Code struct {
	Place, Language, Text string
	Inline                bool
}

// Pages reads every page of the checkout.
func Pages(tb testing.TB) (pages []Page) {
	tb.Helper()
	files := os.DirFS(modules.Root())
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (path == ".git" || path == ".cache" || path == "bin" || path == "dist" || entry.Name() == "testdata"):
			return fs.SkipDir
		case filepath.Ext(path) != ".md":
			return nil
		}
		source, err := fs.ReadFile(files, path)
		pages = append(pages, Parse(path, source))
		return err
	})
	if err != nil || len(pages) == 0 {
		tb.Fatalf("found %d pages: %v", len(pages), err)
	}
	return pages
}

// Parse reads one page.
func Parse(path string, source []byte) Page {
	page := Page{Path: path, Anchors: map[string]bool{}}
	place := func(n ast.Node) string {
		return fmt.Sprintf("%s:%d", path, 1+bytes.Count(source[:offset(n)], []byte("\n")))
	}
	walk(goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source)), func(n ast.Node) {
		switch n := n.(type) {
		case *ast.Heading:
			page.addAnchor(words(n, source))
		case *ast.Link:
			page.Links = append(page.Links, Link{place(n), string(n.Destination)})
		case *ast.Image:
			page.Links = append(page.Links, Link{place(n), string(n.Destination)})
		case *ast.CodeSpan:
			page.Code = append(page.Code, Code{Place: place(n), Text: words(n, source), Inline: true})
		case *ast.CodeBlock:
			page.Code = append(page.Code, Code{Place: place(n), Text: string(n.Lines().Value(source))})
		case *ast.FencedCodeBlock:
			page.Code = append(page.Code, Code{Place: place(n), Language: string(n.Language(source)), Text: string(n.Lines().Value(source))})
		}
	})
	return page
}

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

// addAnchor follows GitHub, which numbers the repeats of a heading.
func (p Page) addAnchor(heading string) {
	first := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := first
	for repeat := 1; p.Anchors[anchor]; repeat++ {
		anchor = fmt.Sprint(first, "-", repeat)
	}
	p.Anchors[anchor] = true
}

// offset is where the paragraph, cell or block around a node begins.
func offset(n ast.Node) int {
	for ; n != nil; n = n.Parent() {
		if n.Type() == ast.TypeBlock && n.Lines().Len() > 0 {
			return n.Lines().At(0).Start
		}
	}
	return 0
}

func words(n ast.Node, source []byte) string {
	var all strings.Builder
	walk(n, func(n ast.Node) {
		if part, ok := n.(*ast.Text); ok {
			all.Write(part.Value(source))
		}
	})
	return all.String()
}

func walk(n ast.Node, visit func(ast.Node)) {
	visit(n)
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		walk(child, visit)
	}
}
