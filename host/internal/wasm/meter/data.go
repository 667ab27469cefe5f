package meter

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// longestGap is about what wazero holds for a segment, so filling a shorter gap with zeros takes less.
const longestGap = 64

// mostSegments is all that Go's linker writes. It bounds the memory that sorting takes.
const mostSegments = 100_000

type segment struct {
	offset uint64
	data   []byte
}

// JoinData returns a module with its data segments joined, which then packs better: their heads hardly compress.
// It starts with the same memory. A module that it cannot read, or whose code may name a segment, is returned as it is.
func JoinData(wasm []byte) []byte {
	rest, ok := bytes.CutPrefix(wasm, []byte(header))
	if !ok {
		return wasm
	}
	out := []byte(header)
	for r := (&reader{rest: rest}); r.more(); {
		id, content := r.byte(), r.vector()
		if r.err != nil || id == dataCountSection {
			return wasm
		}
		if id == dataSection {
			content, _ = joinData(content)
		}
		out = appendVector(append(out, id), content)
	}
	return out
}

// joinData returns a data section with neighbouring segments joined. Go's linker starts a new one after every
// few zeros, and wazero holds megabytes for them. A section of any other form than that is returned as it is.
func joinData(section []byte) (joined []byte, segments uint32) {
	count := (&reader{rest: section}).u32()
	if count > mostSegments {
		return section, count
	}
	var all []segment
	r := &reader{rest: section}
	r.each(func() { all = append(all, segment{r.constantOffset(), r.vector()}) })
	if r.err != nil {
		return section, count
	}
	// Go's linker does not write them in the order of their addresses. The order counts only where two overlap.
	slices.SortFunc(all, func(a, b segment) int { return cmp.Compare(a.offset, b.offset) })

	var out, current []byte
	var start, end uint64
	flush := func() {
		if len(current) > 0 {
			out = appendVector(append(appendI32Const(append(out, 0), uint32(start)), opEnd), current)
			segments++
		}
	}
	for _, s := range all {
		if s.offset < end || len(s.data) == 0 {
			return section, count
		}
		if s.offset-end > longestGap {
			flush()
			start, end, current = s.offset, s.offset, current[:0]
		}
		current = append(append(current, make([]byte, s.offset-end)...), s.data...)
		end = s.offset + uint64(len(s.data))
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
