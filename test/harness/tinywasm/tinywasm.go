// Package tinywasm assembles small modules for tests, to do what no compiler of ours would emit.
package tinywasm

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
)

// The value types that imports use.
const (
	I32 = 0x7f
	I64 = 0x7e
)

// Import is an imported function. Imports come first in the numbering of functions.
type Import struct {
	Module, Name    string
	Params, Results []byte
}

// Function is an exported function without parameters.
type Function struct {
	Name string
	// Code leaves an i32, unless NoResult is set. It has one i64 local, and lacks the final end.
	Code     []byte
	NoResult bool
}

// Module has one memory.
type Module struct {
	Imports   []Import
	Functions []Function
	// Pages is the memory's initial size, by default 1.
	Pages uint64
	// Sections adds sections that Module does not write itself, by ID.
	Sections map[byte][]byte
}

// Number encodes an unsigned integer.
func Number(n uint64) []byte { return binary.AppendUvarint(nil, n) }

// Const64 is the instruction i64.const, for a value that is not negative.
func Const64(n uint64) []byte {
	code := []byte{0x42}
	for ; n >= 0x40; n >>= 7 {
		code = append(code, byte(n)|0x80)
	}
	return append(code, byte(n))
}

func sized(data []byte) []byte { return append(Number(uint64(len(data))), data...) }

func vector(items [][]byte) []byte {
	return append(Number(uint64(len(items))), bytes.Join(items, nil)...)
}

// Bytes assembles the module.
func (m Module) Bytes() []byte {
	types := [][]byte{{0x60, 0, 1, I32}, {0x60, 0, 0}}
	var imports, functions, exports, bodies [][]byte
	for _, imported := range m.Imports {
		imports = append(imports, slices.Concat(sized([]byte(imported.Module)), sized([]byte(imported.Name)), []byte{0}, Number(uint64(len(types)))))
		types = append(types, slices.Concat([]byte{0x60}, sized(imported.Params), sized(imported.Results)))
	}
	for i, f := range m.Functions {
		functions = append(functions, []byte{0})
		if f.NoResult {
			functions[i][0] = 1
		}
		exports = append(exports, slices.Concat(sized([]byte(f.Name)), []byte{0}, Number(uint64(len(m.Imports)+i))))
		bodies = append(bodies, sized(slices.Concat([]byte{1, 1, I64}, f.Code, []byte{0x0b})))
	}
	sections := map[byte][]byte{
		1: vector(types), 2: vector(imports), 3: vector(functions), 5: append([]byte{1, 0}, Number(max(m.Pages, 1))...), 7: vector(exports), 10: vector(bodies),
	}
	maps.Copy(sections, m.Sections)
	wasm := []byte("\x00asm\x01\x00\x00\x00")
	for _, id := range slices.Sorted(maps.Keys(sections)) {
		wasm = append(append(wasm, id), sized(sections[id])...)
	}
	return wasm
}

// Extism is the module from which plugins import.
const Extism = "extism:host/env"

// The imports of Answering's modules.
const alloc, store, output = 0, 1, 2

// storeText leaves a new block with the text in the function's local.
func storeText(text string) []byte {
	code := slices.Concat(Const64(uint64(len(text))), []byte{0x10, alloc, 0x21, 0})
	for i, char := range []byte(text) {
		// store(block+i, char); 0x7c is i64.add, and 0xa7 wraps to an i32.
		code = slices.Concat(code, []byte{0x20, 0}, Const64(uint64(i)), []byte{0x7c}, Const64(uint64(char)), []byte{0xa7, 0x10, store})
	}
	return code
}

// Answering returns a module whose exports each output a fixed text. The arguments alternate names and texts.
func Answering(exportsAndAnswers ...string) Module {
	m := Module{Imports: []Import{
		{Extism, "alloc", []byte{I64}, []byte{I64}},
		{Extism, "store_u8", []byte{I64, I32}, nil},
		{Extism, "output_set", []byte{I64, I64}, nil},
	}}
	for pair := range slices.Chunk(exportsAndAnswers, 2) {
		size := Const64(uint64(len(pair[1])))
		m.Functions = append(m.Functions, Function{Name: pair[0], Code: slices.Concat(storeText(pair[1]), []byte{0x20, 0}, size, []byte{0x10, output, 0x41, 0})})
	}
	return m
}

// Claimer returns a whole plugin, which claims every node with the prefix.
func Claimer(prefix, version string) []byte { return claimer(prefix, version).Bytes() }

func claimer(prefix, version string) Module {
	return Answering("describe", `{"abi":1,"name":"tiny","version":"`+version+`","prefixes":["`+prefix+`"]}`, "claim", `{"claimed":true}`)
}

// Relay returns a whole plugin that scales. It posts each call's input to grant://api/EXPORT, and outputs the reply.
func Relay(prefix string) []byte {
	const input, request, length = 3, 4, 5
	m := claimer(prefix, "1")
	m.Imports = append(m.Imports,
		Import{Extism, "input_offset", nil, []byte{I64}},
		Import{Extism, "http_request", []byte{I64, I64}, []byte{I64}},
		Import{Extism, "length", []byte{I64}, []byte{I64}})
	for _, name := range []string{"groups", "create", "delete"} {
		head := storeText(`{"method":"POST","url":"grant://api/` + name + `"}`)
		// reply = request(head, input()); output(reply, length(reply))
		relay := []byte{0x20, 0, 0x10, input, 0x10, request, 0x22, 0, 0x20, 0, 0x10, length, 0x10, output, 0x41, 0}
		m.Functions = append(m.Functions, Function{Name: name, Code: slices.Concat(head, relay)})
	}
	return m.Bytes()
}

// Padded returns a module that behaves as wasm does under another digest. It is longer by a
// custom section of size bytes that do not compress, and that differ from one module to the next.
func Padded(wasm []byte, size int) []byte {
	section := make([]byte, 1+size)                               // It starts with an empty name.
	_, _ = rand.NewChaCha8(sha256.Sum256(wasm)).Read(section[1:]) // It never fails.
	return slices.Concat(wasm, []byte{0}, sized(section))
}

// Branching returns a plugin with one more function, of so many if blocks in a row. Compiling it takes kilobytes for each.
func Branching(prefix string, blocks int) []byte {
	m := claimer(prefix, "1")
	// if memory[0] { memory[4] = 1 }
	block := []byte{0x41, 0, 0x28, 2, 0, 0x04, 0x40, 0x41, 4, 0x41, 1, 0x36, 2, 0, 0x0b}
	m.Functions = append(m.Functions, Function{Name: "branches", Code: bytes.Repeat(block, blocks), NoResult: true})
	return m.Bytes()
}
