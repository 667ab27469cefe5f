package meter

import "encoding/binary"

// longestGap is about what wazero holds for a segment, so filling a shorter gap with zeros takes less.
const longestGap = 64

// joinData returns a data section with neighbouring segments joined. Go's linker starts a new one after every
// few zeros, and wazero holds megabytes for them. A section of any other form than that is returned as it is.
func joinData(section []byte) (joined []byte, segments uint32) {
	r := &reader{rest: section}
	var out, current []byte
	var start, end uint64
	flush := func() {
		if len(current) > 0 {
			out = appendVector(append(appendI32Const(append(out, 0), uint32(start)), opEnd), current)
			segments++
		}
	}
	count := r.each(func() {
		offset, data := r.constantOffset(), r.vector()
		if offset < end || len(data) == 0 {
			r.fail("it is out of order, or empty")
			return
		}
		if offset-end > longestGap {
			flush()
			start, end, current = offset, offset, current[:0]
		}
		current = append(append(current, make([]byte, offset-end)...), data...)
		end = offset + uint64(len(data))
	})
	if r.err != nil {
		return section, count
	}
	flush()
	return append(appendU32(nil, segments), out...), segments
}

// constantOffset reads the head of an active segment at an address below 128 MiB, and fails on any other.
func (r *reader) constantOffset() uint64 {
	const longestNumber, sign = 4, 0x40
	form, op := r.byte(), r.byte()
	offset, size := binary.Uvarint(r.rest)
	if form != 0 || op != opI32Const || size <= 0 || size > longestNumber || r.take(uint32(size))[size-1]&sign != 0 || r.byte() != opEnd {
		r.fail("it is not at a constant address")
	}
	return offset
}
