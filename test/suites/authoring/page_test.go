package authoring

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var codeBlock = regexp.MustCompile("(?s)```(sh|go)\n(.*?)```")

// script turns a page into what its reader does. A Go block is an edit of main.go, which starts as source:
// each declaration replaces the one of its name, or is added.
func (s shell) script(page, source string) string {
	s.Helper()
	var script strings.Builder
	program := s.declarations(source)
	for i, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		if block[1] == "sh" {
			script.WriteString(block[2])
			continue
		}
		for _, edit := range s.declarations("package main\n" + block[2]) {
			if at := slices.IndexFunc(program, func(d declaration) bool { return d.name == edit.name }); at >= 0 {
				program[at] = edit
			} else {
				program = append(program, edit)
			}
		}
		edited, file := "package main\n", fmt.Sprintf("edit-%d.txt", i)
		for _, d := range program {
			edited += d.text + "\n"
		}
		s.write(file, edited)
		fmt.Fprintf(&script, "cp '%s' main.go\n", filepath.Join(s.dir, file))
	}
	return script.String()
}

type declaration struct{ name, text string }

func (s shell) declarations(source string) (all []declaration) {
	s.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "main.go", source, 0)
	if err != nil {
		s.Fatalf("%v in:\n%s", err, source)
	}
	for _, decl := range file.Decls {
		name := "import"
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			name = decl.Name.Name
		case *ast.GenDecl:
			switch spec := decl.Specs[0].(type) {
			case *ast.TypeSpec:
				name = spec.Name.Name
			case *ast.ValueSpec:
				name = spec.Names[0].Name
			}
		}
		all = append(all, declaration{name, source[decl.Pos()-file.FileStart : decl.End()-file.FileStart]})
	}
	return all
}
