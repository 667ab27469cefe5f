package meter

const (
	opUnreachable  = 0x00
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBranchIf     = 0x0d
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI32LeS       = 0x4c
	opI32Sub       = 0x6b
	opI32ShrU      = 0x76
	opRefFunc      = 0xd2
	opMisc         = 0xfc
	opVector       = 0xfd

	noResult    = 0x40
	typeI32     = 0x7f
	typeFuncRef = 0x70
)

// instruction is what the meter needs to know of one.
type instruction struct {
	op byte
	// bulk is set for one that works through as many bytes or entries as its last operand says.
	bulk bool
	// small is set for an i32.const from 0 to 8191.
	small bool
	// function is the operand of ref.func.
	function uint32
	// growsTable is set for table.grow.
	growsTable bool
}

// instruction passes one instruction of WebAssembly 2.0. It refuses whatever
// wazero could read another way, as that could hide a loop from the meter.
func (r *reader) instruction(globals uint32) instruction {
	in := instruction{op: r.byte()}
	switch op := in.op; {
	case op >= 0x45 && op <= 0xc4, op <= 0x01, op == opElse, op == opEnd, op == 0x0f, op == opDrop, op == 0x1b, op == 0xd1:
	case op == opGlobalGet, op == opGlobalSet:
		// The next indexes are about to be the meter's own.
		if r.u32() >= globals {
			r.fail("it uses a global that it does not have")
		}
	case op == opRefFunc:
		in.function = r.u32()
	case op >= 0x20 && op <= 0x26, op == 0x0c, op == opBranchIf, op == opCall, op == opMemorySize, op == opMemoryGrow:
		r.u32()
	case op >= 0x28 && op <= 0x3e, op == opCallIndirect:
		r.u32()
		r.u32()
	case op == opI32Const:
		before := r.rest
		r.skipNumber()
		size := len(before) - len(r.rest)
		in.small = r.err == nil && size <= 2 && before[size-1] < 0x40
	case op == 0x42:
		r.skipNumber()
	case op == 0x43:
		r.take(4)
	case op == 0x44:
		r.take(8)
	case op == opBlock, op == opLoop, op == opIf:
		r.blockType()
	case op == 0x0e:
		r.each(func() { r.u32() })
		r.u32()
	case op == 0x1c:
		r.each(func() { r.valueType() })
	case op == 0xd0:
		r.valueType()
	case op == opMisc:
		const tableGrow = 15
		op := r.u32()
		in.bulk, in.growsTable = r.miscOperands(op), op == tableGrow
	case op == opVector:
		r.vectorOperands()
	default:
		r.fail("it has the instruction %#x, which is not in WebAssembly 2.0", op)
	}
	return in
}

func (r *reader) blockType() {
	switch {
	case r.more() && r.rest[0] == noResult:
		r.byte()
	case r.more() && r.rest[0] > noResult && r.rest[0] < 0x80:
		r.valueType()
	default:
		// The index of a type, which is signed: a negative one would be a value type spelled at length.
		before := r.rest
		if r.skipNumber(); r.err == nil && before[len(before)-len(r.rest)-1] >= 0x40 {
			r.fail("it has a malformed block type")
		}
	}
}

func (r *reader) miscOperands(op uint32) (bulk bool) {
	switch op {
	case 0, 1, 2, 3, 4, 5, 6, 7:
		return false
	case 9, 13, 16:
		r.u32()
		return false
	case 11, 15, 17:
		r.u32()
	case 8, 10, 12, 14:
		r.u32()
		r.u32()
	default:
		r.fail("it has the instruction 0xfc %#x, which is not in WebAssembly 2.0", op)
	}
	return true
}

func (r *reader) vectorOperands() {
	switch op := r.u32(); {
	case op > 0xff:
		r.fail("it has a vector instruction that is not in WebAssembly 2.0")
	case op <= 11, op == 92, op == 93:
		r.u32()
		r.u32()
	case op == 12, op == 13:
		r.take(16)
	case op >= 21 && op <= 34:
		r.byte()
	case op >= 84 && op <= 91:
		r.u32()
		r.u32()
		r.byte()
	}
}

// expression passes a constant expression.
func (r *reader) expression(globals uint32) {
	for r.err == nil && r.instruction(globals).op != opEnd {
		continue
	}
}
