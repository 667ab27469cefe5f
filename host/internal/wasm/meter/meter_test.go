package meter

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"pgregory.net/rapid"

	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/tinywasm"
)

func function(code ...byte) tinywasm.Module {
	return tinywasm.Module{Functions: []tinywasm.Function{{Name: "f", Code: code}}}
}

// Each of these returns 42, by way of instructions whose operands look like other instructions.
var programs = map[string]tinywasm.Module{
	// Counts down from 100,042, which takes several tanks of fuel.
	"loop":                         function(slices.Concat(tinywasm.Const64(100_042), []byte{0x21, 0, 0x03, 0x40, 0x20, 0, 0x42, 1, 0x7d, 0x22, 0, 0x42, 42, 0x52, 0x0d, 0, 0x0b, 0x20, 0, 0xa7})...),
	"loop with a result":           function(0x03, 0x7f, 0x41, 42, 0x0b),
	"constants":                    function(0x43, 3, 3, 3, 3, 0x1a, 0x44, 3, 3, 3, 3, 3, 3, 3, 3, 0x1a, 0x41, 42),
	"branch table":                 function(0x02, 0x40, 0x41, 3, 0x0e, 3, 0, 0, 0, 0, 0x0b, 0x41, 42),
	"bulk fill":                    function(slices.Concat([]byte{0x41, 0, 0x41, 42}, tinywasm.Const64(60_000), []byte{0xa7, 0xfc, 11, 0, 0x41, 3, 0x2d, 0, 3})...),
	"vector":                       function(slices.Concat([]byte{0xfd, 12}, bytes.Repeat([]byte{3}, 15), []byte{42, 0xfd, 0xa0, 1, 0xfd, 22, 15})...),
	"no memory":                    {Functions: function(0x41, 42).Functions, Sections: map[byte][]byte{5: {0}}},
	"padded 0xfc opcode":           function(0x43, 0, 0, 0x28, 0x42, 0xfc, 0x80, 0x80, 0x80, 0x80, 0),
	"padded bulk fill":             function(0x41, 0, 0x41, 42, 0x41, 0x84, 0x80, 0, 0xfc, 0x8b, 0, 0x80, 0, 0x41, 3, 0x2d, 0x80, 0, 0x80, 0x80, 0),
	"padded vector opcodes":        function(slices.Concat([]byte{0xfd, 0x8c, 0}, bytes.Repeat([]byte{3}, 15), []byte{42, 0xfd, 0xa0, 0x81, 0x80, 0, 0xfd, 0x96, 0x80, 0, 15})...),
	"padded select and block type": function(0x02, 0x80, 0x80, 0, 0x41, 42, 0x41, 3, 0x3f, 0x80, 0, 0x1c, 0x81, 0, 0x7f, 0x0b),
	"padded global": {
		Functions: function(0x23, 0x80, 0, 0xfd, 22, 15).Functions,
		Sections:  map[byte][]byte{6: slices.Concat([]byte{0x81, 0, 0x7b, 0, 0xfd, 0x8c, 0x80, 0}, bytes.Repeat([]byte{3}, 15), []byte{42, 0x0b})},
	},
	"padded segments": {
		Functions: []tinywasm.Function{{Name: "f", Code: []byte{0x41, 0, 0x11, 0x80, 0, 0x80, 0}}, {Name: "g", Code: []byte{0x41, 0, 0x2d, 0, 0}}},
		Sections: map[byte][]byte{
			4:  {0x81, 0, 0x70, 0, 0x81, 0},
			9:  {0x81, 0, 0x82, 0, 0x80, 0, 0x41, 0x80, 0, 0x0b, 0, 0x81, 0, 0x81, 0},
			11: {0x81, 0, 0x82, 0, 0x80, 0, 0x41, 0, 0x0b, 0x81, 0, 42},
		},
	},
	"function reference": {
		Functions: []tinywasm.Function{{Name: "f", Code: []byte{0x41, 0, 0xd2, 0, 0x1a, 0xd2, 0x81, 0, 0x26, 0, 0x41, 0, 0x11, 0, 0}}, {Name: "g", Code: []byte{0x41, 42}}},
		Sections:  map[byte][]byte{4: {1, 0x70, 0, 1}},
	},
	"many variables and branches": {
		Functions: function(0x41, 0).Functions,
		Sections:  map[byte][]byte{10: slices.Concat([]byte{1}, tinywasm.Number(6007), []byte{1}, tinywasm.Number(2000), []byte{0x7f}, bytes.Repeat([]byte{0x02, 0x40, 0x0b}, 2000), []byte{0x41, 42, 0x0b})},
	},
}

func TestMeteredCodeGivesTheSameResult(t *testing.T) {
	for name, program := range programs {
		t.Run(name, func(t *testing.T) {
			metered, err := Instrument(program.Bytes())
			if err != nil {
				t.Fatal(err)
			}
			runtime := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfig().WithMemoryLimitPages(1))
			t.Cleanup(func() { _ = runtime.Close(context.Background()) })
			module, err := runtime.Instantiate(t.Context(), metered.Wasm)
			if err != nil {
				t.Fatal(err)
			}
			if results, err := module.ExportedFunction("f").Call(t.Context()); err != nil || int32(results[0]) != 42 {
				t.Errorf("got %v, %v", results, err)
			}
		})
	}
}

func TestJoinedDataFillsMemoryAlike(t *testing.T) {
	runtime := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	t.Cleanup(func() { _ = runtime.Close(context.Background()) })
	memoryOf := func(wasm []byte) []byte {
		module, err := runtime.Instantiate(t.Context(), wasm)
		if err != nil {
			return nil
		}
		defer func() { _ = module.Close(t.Context()) }()
		memory, _ := module.Memory().Read(0, pageSize)
		return bytes.Clone(memory)
	}
	joinedAny := false
	rapid.Check(t, func(t *rapid.T) {
		// Some go backwards, some overlap, and some lie outside the memory.
		steps := rapid.SliceOfN(rapid.OneOf(rapid.IntRange(4, 100), rapid.IntRange(-100, 0), rapid.IntRange(-20, 30_000)), 0, 8).Draw(t, "steps")
		section, offset := tinywasm.Number(uint64(len(steps))), 0
		for _, step := range steps {
			offset = max(offset+step, 0)
			section = appendVector(append(appendI32Const(append(section, 0), uint32(offset)), opEnd), rapid.SliceOfN(rapid.Byte(), 0, 4).Draw(t, "data"))
		}
		_, segments := joinData(section)
		joinedAny = joinedAny || int(segments) < len(steps)
		wasm := tinywasm.Module{Sections: map[byte][]byte{dataSection: section}}.Bytes()
		if metered, err := Instrument(wasm); err != nil || !bytes.Equal(memoryOf(metered.Wasm), memoryOf(wasm)) {
			t.Fatalf("the memory differs: %v", err)
		}
		if !bytes.Equal(memoryOf(JoinData(wasm)), memoryOf(wasm)) {
			t.Fatal("the memory differs after JoinData")
		}
	})
	if !joinedAny {
		t.Error("no segments were joined")
	}
}

func TestTheSegmentsOfAGoModuleAreJoined(t *testing.T) {
	segments := func(wasm []byte) (count uint32) {
		for r := (&reader{rest: wasm[len(header):]}); r.more(); {
			if id, content := r.byte(), r.vector(); id == dataSection {
				count = (&reader{rest: content}).u32()
			}
		}
		return count
	}
	wasm := modules.Build(t, "examples/minimal")
	if before, after := segments(wasm), segments(JoinData(wasm)); after == 0 || after > before/100 {
		t.Errorf("%d segments became %d", before, after)
	}
}

func TestWhatCouldEscapeTheLimitsIsRefused(t *testing.T) {
	huge := tinywasm.Number(1<<32 - 1)
	with := func(id byte, content ...[]byte) tinywasm.Module {
		return tinywasm.Module{Functions: function(0x41, 0).Functions, Sections: map[byte][]byte{id: slices.Concat(content...)}}
	}
	for _, c := range []struct {
		cause  string
		module tinywasm.Module
	}{
		{"a global that it does not have", function(0x41, 0, 0x24, 0, 0x41, 0)},
		{"instruction 0x12", function(0x12, 0)},
		{"vector instruction", function(0xfd, 0xa0, 0x03, 0x40)},
		{"value type 0x63", function(0x02, 0x63, 0x03)},
		{"block type", function(0x02, 0xe3, 0x7f)},
		{"a count in it is wrong", with(1, huge)},
		{"a count in it is wrong", with(9, []byte{1, 1, 0}, huge)},
		{"a count in it is wrong", with(11, []byte{1, 1}, huge)},
		{"locals", with(10, []byte{1, 10, 1}, huge, []byte{0x7f, 0x41, 0, 0x0b})},
		{"a count in it is wrong", function(0xfc, 0x80, 0x80, 0x80, 0x80, 0x80, 0)},
		{"a table of more than", with(4, []byte{1, 0x70, 0}, huge)},
		{"provides only functions", with(2, []byte{1, 1, 'e', 1, 'm', 2, 0, 1})},
		{"more than one memory", with(5, []byte{2, 0, 1, 0, 1})},
		{"shared", with(5, []byte{1, 3, 1, 1})},
	} {
		if _, err := Instrument(c.module.Bytes()); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("got %v, want an error about %q", err, c.cause)
		}
	}
}

// FuzzInstrument checks that nothing panics, and that a module which wazero takes is one that it still takes afterwards.
func FuzzInstrument(f *testing.F) {
	f.Add(tinywasm.Claimer("a://", "1"))
	for _, program := range programs {
		f.Add(program.Bytes())
	}
	ctx := context.Background()
	runtime := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter())
	valid := func(wasm []byte) (err error) {
		compiled, err := runtime.CompileModule(ctx, wasm)
		if err != nil {
			return err
		}
		return compiled.Close(ctx)
	}
	f.Fuzz(func(t *testing.T, wasm []byte) {
		metered, err := Instrument(wasm)
		if err != nil {
			return
		}
		// The meter drops custom sections unread, so their counts must not reach wazero here either.
		for r := (&reader{rest: wasm[len(header):]}); r.more(); r.vector() {
			if r.byte() == customSection {
				return
			}
		}
		if err := valid(metered.Wasm); err != nil && !bytes.Contains(wasm, []byte("motley:")) && valid(wasm) == nil {
			t.Errorf("the meter spoiled a valid module: %v", err)
		}
	})
}
