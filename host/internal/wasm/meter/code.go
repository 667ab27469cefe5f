package meter

import "slices"

const (
	// fullTank lasts for roughly 100 µs of ordinary code.
	fullTank = 20_000
	// A unit of fuel pays for a kibibyte, of a function's code or of a bulk operation.
	unitShift = 10
	// It also pays for so many slots of 16 bytes in a frame, so the native stack grows by at most 5 MB between two pauses.
	slotsPerUnit = 16

	mostLocals = 50_000
	// A few bytes can declare thousands of locals, and the compiler holds them all.
	mostLocalsInAll = 5_000_000
)

// The meter's globals follow the module's own.
func (m *module) fuel() uint32   { return m.globals }
func (m *module) stop() uint32   { return m.globals + 1 }
func (m *module) length() uint32 { return m.globals + 2 }

func get(out []byte, global uint32) []byte { return appendU32(append(out, opGlobalGet), global) }
func set(out []byte, global uint32) []byte { return appendU32(append(out, opGlobalSet), global) }

// spend takes what cost leaves on the stack from the fuel, and pauses if that has
// run down to the stop global: zero, until the host raises it to end the call.
func (m *module) spend(cost []byte) []byte {
	out := append(append(get(nil, m.fuel()), cost...), opI32Sub)
	out = get(get(set(out, m.fuel()), m.fuel()), m.stop())
	return append(appendU32(append(out, opI32LeS, opIf, noResult, opCall), m.functions), opEnd)
}

// pause is the body of the function that spend calls. Asking for memory is the one
// way to the host that needs no import; an import would renumber every function.
func (m *module) pause() []byte {
	const noLocals = 0
	out := append(appendI32Const([]byte{noLocals}, PauseSize/pageSize), opMemorySize, 0, opI32Sub, opMemoryGrow, 0, opDrop)
	out = append(get(out, m.stop()), opIf, noResult, opUnreachable, opEnd)
	return append(set(appendI32Const(out, fullTank), m.fuel()), opEnd)
}

func (m *module) meterCode(r *reader) []byte {
	perLength := append(appendI32Const(get(nil, m.length()), unitShift), opI32ShrU)
	bulkToll := get(append(set(nil, m.length()), m.spend(perLength)...), m.length())
	out := make([]byte, 0, len(r.rest)*9/8)
	var scratch []byte
	var locals uint64
	count := r.each(func() {
		body := &reader{rest: r.vector()}
		whole, own := body.rest, uint64(0)
		body.each(func() {
			own += uint64(body.u32())
			body.valueType()
		})
		locals += own
		if own > mostLocals || locals > mostLocalsInAll {
			r.fail("it has more than %d locals in a function, or %d in all", mostLocals, mostLocalsInAll)
		}
		scratch = m.meterBody(body.appendSince(scratch[:0], whole), body, own, bulkToll)
		out = appendVector(out, scratch)
		if body.err != nil {
			r.fail("%w", body.err)
		}
	})
	if m.importedFunctions+count != m.functions {
		r.fail("it has %d function bodies for %d functions", count, m.functions-m.importedFunctions)
	}
	return appendVector(append(appendU32(nil, count+1), out...), m.pause())
}

// meterBody puts a toll at the head of each loop, and at the start of a function that is long or calls another.
func (m *module) meterBody(out []byte, body *reader, locals uint64, bulkToll []byte) []byte {
	start, codeUnits := len(out), 1+uint32(len(body.rest))>>unitShift
	loopToll := m.spend(appendI32Const(nil, codeUnits))
	var instructions, joins, calls uint64
	var previous instruction
	for body.more() {
		before := body.rest
		in := body.instruction(m.globals)
		if in.bulk && !previous.small {
			out = append(out, bulkToll...)
		}
		at := len(out)
		out = body.appendSince(out, before)
		switch in.op {
		case opLoop:
			out = append(out, loopToll...)
			joins++
		case opEnd:
			joins++
		case opCall, opCallIndirect:
			calls++
		case opRefFunc:
			out = get(out[:at], m.reference(in.function))
		}
		m.growsTables = m.growsTables || in.growsTable
		previous = in
		instructions++
	}
	if calls == 0 && codeUnits == 1 {
		return out
	}
	// A frame has at most a slot for each value. An instruction makes one, and a join or a call can make one for each variable.
	values := instructions + (joins+calls)*(locals+uint64(m.globals)+uint64(m.widestType))
	frameUnits := uint32(min(2+values/slotsPerUnit, fullTank))
	return slices.Insert(out, start, m.spend(appendI32Const(nil, max(codeUnits, frameUnits)))...)
}

// reference returns a global that holds a reference to the function. wazero would
// allocate each time that ref.func runs, and keep that until the instance is closed.
func (m *module) reference(function uint32) uint32 {
	global, known := m.referenceGlobals[function]
	if !known {
		global = m.length() + 1 + uint32(len(m.references))
		m.referenceGlobals[function] = global
		m.references = append(m.references, append(appendU32([]byte{typeFuncRef, 0, opRefFunc}, function), opEnd))
	}
	return global
}
