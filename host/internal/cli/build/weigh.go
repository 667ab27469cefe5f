package build

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/motley/motley"
)

const sdkPackage = motley.Module + "/sdk"

// printWeights goes by what the linker kept, since most of a package is often dropped.
func (t target) printWeights(ctx context.Context, out io.Writer) error {
	wasm, err := t.toolchain.BuildNamed(ctx, t.importPath)
	if err != nil {
		return err
	}
	packages, err := list(ctx, t.toolchain, "-deps", t.importPath)
	if err != nil {
		return err
	}
	module := readSizes(wasm)
	weights := weighImports(t.importPath, packages, module.byPackage(packages))
	weights["(all data: strings, type tables, embedded files)"] = module.data

	const shown = 10
	heaviest := slices.SortedFunc(maps.Keys(weights), func(a, b string) int { return cmp.Or(weights[b]-weights[a], cmp.Compare(a, b)) })
	fmt.Fprintln(out, "Heaviest imports, unpacked, each with all that it brings in beyond the SDK:")
	for _, name := range heaviest[:min(len(heaviest), shown)] {
		if kib := weights[name] >> 10; kib > 0 {
			fmt.Fprintf(out, "%8d KiB  %s\n", kib, name)
		}
	}
	return nil
}

// weighImports weighs what the plugin's own packages import, since that is what its author can change.
func weighImports(root string, packages []listed, code map[string]int) map[string]int {
	own := func(path string) bool { return path == root || strings.HasPrefix(path, root+"/") }
	byPath, unavoidable := map[string]listed{}, map[string]bool{}
	for _, p := range packages {
		byPath[p.ImportPath] = p
	}
	withDeps := func(path string) []string { return append(slices.Clone(byPath[path].Deps), path) }
	for _, path := range append(withDeps(sdkPackage), withDeps("runtime")...) {
		unavoidable[path] = true
	}
	weights := map[string]int{}
	for _, p := range packages {
		if !own(p.ImportPath) {
			continue
		}
		weights["(the plugin's own code)"] += code[p.ImportPath]
		for _, imported := range slices.DeleteFunc(slices.Clone(p.Imports), own) {
			weights[imported] = 0
			for _, path := range withDeps(imported) {
				if !unavoidable[path] {
					weights[imported] += code[path]
				}
			}
		}
	}
	return weights
}

// sizes describes a module that Go's linker has just written, with one name for each function body.
type sizes struct {
	names  []string
	bodies []int
	data   int
}

func readSizes(wasm []byte) (s sizes) {
	const header, customSection, codeSection, dataSection = 8, 0, 10, 11
	for module := cursor(wasm[header:]); len(module) > 0; {
		switch id, section := module.number(), module.vector(); {
		case id == dataSection:
			s.data = len(section)
		case id == codeSection:
			for range section.number() {
				s.bodies = append(s.bodies, len(section.vector()))
			}
		case id == customSection && string(section.vector()) == "name":
			section.number() // Go writes one subsection, for functions.
			functions := section.vector()
			for range functions.number() {
				functions.number()
				s.names = append(s.names, string(functions.vector()))
			}
		}
	}
	return s
}

// The linker writes an underscore for each of these in a name.
var notInNames = regexp.MustCompile(`[^\w.]`)

func (s sizes) byPackage(packages []listed) map[string]int {
	paths := map[string]string{}
	for _, p := range packages {
		// In a symbol, a dot in the last element of the path is escaped.
		slash := strings.LastIndex(p.ImportPath, "/") + 1
		symbol := p.ImportPath[:slash] + strings.ReplaceAll(p.ImportPath[slash:], ".", "%2e")
		if p.Name == "main" {
			symbol = p.Name
		}
		paths[notInNames.ReplaceAllString(symbol, "_")] = p.ImportPath
	}
	code := map[string]int{}
	for i, name := range s.names[:min(len(s.names), len(s.bodies))] {
		for end := range name {
			if path, ok := paths[name[:end]]; ok && name[end] == '.' {
				code[path] += s.bodies[i]
				break
			}
		}
	}
	return code
}

// cursor reads WebAssembly's binary format.
type cursor []byte

func (c *cursor) number() int {
	value, length := binary.Uvarint(*c)
	*c = (*c)[length:]
	return int(value)
}

func (c *cursor) vector() cursor {
	length := c.number()
	vector := (*c)[:length]
	*c = (*c)[length:]
	return vector
}
