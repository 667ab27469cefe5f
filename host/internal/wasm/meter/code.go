package meter

import (
	"math"
	"slices"
)

const (
	// fullTank lasts for roughly 100 µs of ordinary code.
	fullTank = 20_000
	// A unit of fuel pays for a kibibyte, of a function's code or of a bulk operation.
	unitShift = 10

	mostLocals = 50_000
	// A few bytes can declare thousands of locals, and the compiler holds them all.
	mostLocalsInAll = 5_000_000
	// The compiler's work on a function grows with its blocks, and with the square of its
	// variables. A few kilobytes could take minutes; a Go module of 17 MB comes to a tenth of this.
	mostEffort = 2e9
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
	var effort float64
	count := r.each(func() {
		body := &reader{rest: r.vector()}
		whole, own := body.rest, uint64(0)
		body.each(func() {
			own += uint64(body.u32())
			body.valueType()
		})
		if locals += own; own > mostLocals || locals > mostLocalsInAll {
			r.fail("it has more than %d locals in a function, or %d in all", mostLocals, mostLocalsInAll)
		}
		declarations := whole[:len(whole)-len(body.rest)]
		var branches int
		scratch, branches = m.meterBody(append(scratch[:0], declarations...), body, bulkToll)
		variables := float64(own + uint64(m.globals) + uint64(m.mostParameters))
		if effort += variables * variables * float64(branches); effort > mostEffort {
			r.fail("its functions have too many variables and branches to compile in reasonable time")
		}
		if out = appendVector(out, scratch); body.err != nil {
			r.fail("%w", body.err)
		}
	})
	if m.importedFunctions+count != m.functions {
		r.fail("it has %d function bodies for %d functions", count, m.functions-m.importedFunctions)
	}
	return appendVector(append(appendU32(nil, count+1), out...), m.pause())
}

// meterBody puts a toll at the head of each loop. One at the start of the
// function is needed only if it is long, or could recurse without passing a loop's.
func (m *module) meterBody(out []byte, body *reader, bulkToll []byte) (_ []byte, branches int) {
	toll := m.spend(appendI32Const(nil, 1+uint32(len(body.rest))>>unitShift))
	start, atEntry := len(out), len(body.rest) > 1<<unitShift
	depth, outermostLoop := 0, math.MaxInt
	var previous instruction
	for body.more() {
		before := body.rest
		in := body.instruction(m.globals)
		if in.bulk && !previous.small {
			out = append(out, bulkToll...)
		}
		out = append(out, before[:len(before)-len(body.rest)]...)
		switch in.op {
		case opLoop:
			out = append(out, toll...)
			outermostLoop = min(outermostLoop, depth)
			depth++
		case opBlock, opIf:
			depth++
		case opEnd:
			if depth--; depth == outermostLoop {
				outermostLoop = math.MaxInt
			}
		case opCall, opCallIndirect:
			atEntry = atEntry || outermostLoop == math.MaxInt
		}
		if previous = in; in.op == opEnd || in.op == opBranchIf {
			branches++
		}
	}
	if atEntry {
		return slices.Insert(out, start, toll...), branches
	}
	return out, branches
}
