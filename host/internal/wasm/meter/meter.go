// Package meter rewrites a module so that its code can always be stopped, at little cost.
//
// wazero's own way leaves the guest for Go at every turn of every loop, which
// makes a Go guest about three times slower, and it misses recursion without
// loops: such a guest never yields, so Go's collector would wait for it with the
// whole host stopped. Here loops and calls count fuel down instead, and go to Go only when it runs out.
package meter

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
)

// What Instrument adds to a module's exports.
const (
	// StopExport is a global. Set it to Stop, from any goroutine, and running code traps.
	StopExport = "motley:stop"
	// StartExport is the module's start function, if it has one. It no longer runs by
	// itself, because nothing could stop it before there is an instance.
	StartExport = "motley:start"

	Stop = math.MaxInt32
)

// PauseSize is the size to which running code asks to grow its memory whenever its fuel
// runs out. The host's allocator must refuse, and can keep the code waiting before it does.
const PauseSize = 1 << 32

const (
	header = "\x00asm\x01\x00\x00\x00"

	pageSize = 1 << 16

	mostTables   = 4
	largestTable = 1 << 20
)

const (
	customSection = iota
	typeSection
	importSection
	functionSection
	tableSection
	memorySection
	globalSection
	exportSection
	startSection
	elementSection
	codeSection
	dataSection
	dataCountSection
)

var sectionOrder = []byte{
	typeSection, importSection, functionSection, tableSection, memorySection, globalSection,
	exportSection, startSection, elementSection, dataCountSection, codeSection, dataSection,
}

// module counts what the sections so far have declared. All additions go at the end, so no index moves.
type module struct {
	types, importedFunctions, functions, globals uint32
	// widestType counts parameters and results.
	widestType uint32
	start      []byte
	// references are the globals that stand in for ref.func.
	references       [][]byte
	referenceGlobals map[uint32]uint32 // by function

	leastTableEntries, mostTableEntries, elements, segments int64
	growsTables                                             bool
}

// Metered is the result of Instrument.
type Metered struct {
	Wasm []byte
	// InstanceBytes is the most that wazero holds for an instance, apart from its memory and its stack.
	InstanceBytes int64
}

// Instrument returns wasm with the meter added, its tables capped, its memory left for the host to cap, and its custom sections dropped.
// It is no validator: the compiler still has to check the result.
func Instrument(wasm []byte) (Metered, error) {
	rest, ok := bytes.CutPrefix(wasm, []byte(header))
	if !ok {
		return Metered{}, errors.New("it does not start as a WebAssembly core module does")
	}
	sections := map[byte][]byte{}
	for r := (&reader{rest: rest}); r.more(); {
		id, content := r.byte(), r.vector()
		if _, twice := sections[id]; r.err != nil || id > dataCountSection || twice {
			return Metered{}, cmp.Or(r.err, fmt.Errorf("it has an unknown or repeated section %d", id))
		}
		if id != customSection {
			sections[id] = content
		}
	}

	m := &module{start: sections[startSection], referenceGlobals: map[uint32]uint32{}}
	delete(sections, startSection)
	for _, id := range sectionOrder {
		content, present := sections[id]
		if id == startSection || (id == dataCountSection && !present) {
			continue
		}
		if !present {
			content = []byte{0}
		}
		r := &reader{rest: content}
		sections[id] = m.rewrite(id, r)
		if r.more() {
			r.fail("%w", errTruncated)
		}
		if r.err != nil {
			return Metered{}, fmt.Errorf("section %d: %w", id, r.err)
		}
	}
	sections[globalSection] = extend(sections[globalSection], m.references...)
	dataSegments := (&reader{rest: sections[dataSection]}).u32()
	// Code can name a segment by its number only if the module has declared their count.
	if _, counted := sections[dataCountSection]; !counted {
		sections[dataSection], dataSegments = joinData(sections[dataSection])
	}
	m.segments += int64(dataSegments)

	out := append(make([]byte, 0, len(wasm)*5/4), header...)
	for _, id := range sectionOrder {
		if content, present := sections[id]; present {
			out = appendVector(append(out, id), content)
		}
	}
	return Metered{Wasm: out, InstanceBytes: m.instanceBytes()}, nil
}

func (m *module) instanceBytes() int64 {
	const entry, reference, segment, function = 8, 64, 24, 8
	tables := entry * m.leastTableEntries
	if m.growsTables {
		tables = 2 * entry * m.mostTableEntries // Growing copies.
	}
	values := m.elements + 2*(int64(m.globals)+int64(len(m.references))+int64(m.importedFunctions))
	return tables + reference*values + segment*m.segments + function*int64(m.types)
}

func (m *module) rewrite(id byte, r *reader) []byte {
	content := r.rest
	switch id {
	case typeSection:
		m.types = r.each(func() { m.widestType = max(m.widestType, functionType(r)) })
		return extend(content, []byte{0x60, 0, 0})
	case importSection:
		m.importedFunctions = r.each(func() { functionImport(r) })
	case functionSection:
		m.functions = m.importedFunctions + r.each(func() { r.u32() })
		return extend(content, appendU32(nil, m.types))
	case tableSection:
		return m.capTables(r)
	case memorySection:
		return uncapMemory(r)
	case globalSection:
		m.globals = r.each(func() {
			r.valueType()
			r.byte()
			r.expression(0)
		})
		zero := []byte{typeI32, 1, opI32Const, 0, opEnd}
		return extend(r.appendSince(nil, content), zero, zero, zero)
	case exportSection:
		return m.addExports(r)
	case elementSection:
		m.segments += int64(r.each(func() { m.elementSegment(r) }))
	case dataCountSection:
		r.u32()
	case codeSection:
		return m.meterCode(r)
	case dataSection:
		r.each(func() { m.dataSegment(r) })
	}
	return r.appendSince(nil, content)
}

// extend adds items to a section that is one vector.
func extend(content []byte, items ...[]byte) []byte {
	r := &reader{rest: content}
	out := appendU32(nil, r.u32()+uint32(len(items)))
	return append(append(out, r.rest...), bytes.Join(items, nil)...)
}

func functionType(r *reader) (width uint32) {
	if r.byte() != 0x60 {
		r.fail("it has a type that is not a function's")
	}
	parameters := r.each(func() { r.valueType() })
	return parameters + r.each(func() { r.valueType() })
}

func functionImport(r *reader) {
	from, name := r.vector(), r.vector()
	if r.byte() != 0 {
		r.fail("it imports %.80q from %.80q, and Motley provides only functions", name, from)
	}
	r.u32()
}

func limits(r *reader) (least, most uint32) {
	switch r.byte() {
	case 0:
		return r.u32(), math.MaxUint32
	case 1:
		return r.u32(), r.u32()
	default:
		r.fail("it has shared or 64-bit memory or tables")
		return 0, 0
	}
}

// uncapMemory returns one memory without a maximum of its own, which would keep a pause from reaching the allocator.
func uncapMemory(r *reader) []byte {
	var pages uint32
	if r.each(func() { pages, _ = limits(r) }) > 1 {
		r.fail("it has more than one memory")
	}
	return appendU32([]byte{1, 0}, pages)
}

func (m *module) capTables(r *reader) []byte {
	var tables []byte
	count := r.each(func() {
		kind := r.valueType()
		least, most := limits(r)
		if least > largestTable {
			r.fail("it has a table of more than %d entries", largestTable)
		}
		most = min(most, largestTable)
		tables = appendU32(appendU32(append(tables, kind, 1), least), most)
		m.leastTableEntries += int64(least)
		m.mostTableEntries += int64(most)
	})
	if count > mostTables {
		r.fail("it has more than %d tables", mostTables)
	}
	return append(appendU32(nil, count), tables...)
}

func (m *module) addExports(r *reader) []byte {
	const function, global = 0, 3
	content := r.rest
	r.each(func() {
		r.vector()
		r.byte()
		r.u32()
	})
	added := [][]byte{appendU32(append(appendVector(nil, []byte(StopExport)), global), m.stop())}
	if m.start != nil {
		added = append(added, appendU32(append(appendVector(nil, []byte(StartExport)), function), (&reader{rest: m.start}).u32()))
	}
	return extend(content, added...)
}

func (m *module) elementSegment(r *reader) {
	const passive, explicit, expressions = 1, 2, 4
	form := r.u32()
	if form&passive == 0 {
		if form&explicit != 0 {
			r.u32()
		}
		r.expression(m.globals)
	}
	if form&(passive|explicit) != 0 {
		r.byte()
	}
	if form&expressions != 0 {
		m.elements += int64(r.each(func() { r.expression(m.globals) }))
	} else {
		m.elements += int64(r.each(func() { r.u32() }))
	}
}

func (m *module) dataSegment(r *reader) {
	const passive, explicit = 1, 2
	form := r.u32()
	if form == explicit {
		r.u32()
	}
	if form != passive {
		r.expression(m.globals)
	}
	r.vector()
}
