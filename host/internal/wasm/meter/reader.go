package meter

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

var errTruncated = errors.New("it ends too early, or a count in it is wrong")

// reader walks WebAssembly's binary format. After its first error it is empty, and returns zeros.
type reader struct {
	rest []byte
	err  error
	// padded holds the numbers that were longer than need be, until appendSince takes them.
	padded []paddedNumber
}

// paddedNumber is placed by how many bytes were left before and after it.
type paddedNumber struct {
	leftBefore, leftAfter int
	value                 uint32
}

// appendSince appends what was read since before was left, with each unsigned number in its shortest
// form. The format allows padding in any of them, but wazero takes some for a single byte.
func (r *reader) appendSince(out, before []byte) []byte {
	for _, number := range r.padded {
		out = appendU32(append(out, before[:len(before)-number.leftBefore]...), number.value)
		before = before[len(before)-number.leftAfter:]
	}
	r.padded = r.padded[:0]
	return append(out, before[:len(before)-len(r.rest)]...)
}

func (r *reader) fail(format string, args ...any) {
	r.rest = nil
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

func (r *reader) more() bool { return len(r.rest) > 0 }

func (r *reader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest)) {
		r.fail("%w", errTruncated)
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte {
	if taken := r.take(1); taken != nil {
		return taken[0]
	}
	return 0
}

func (r *reader) u32() uint32 {
	value, size := binary.Uvarint(r.rest)
	if size <= 0 || size > binary.MaxVarintLen32 || value > math.MaxUint32 {
		r.fail("%w", errTruncated)
		return 0
	}
	if size > 1 && r.rest[size-1] == 0 {
		r.padded = append(r.padded, paddedNumber{len(r.rest), len(r.rest) - size, uint32(value)})
	}
	r.rest = r.rest[size:]
	return uint32(value)
}

// skipNumber passes an integer of any width and sign.
func (r *reader) skipNumber() {
	for r.byte() >= 0x80 {
		continue
	}
}

// count reads the length of a vector. wazero allocates by such lengths before it
// reads on, so one that the bytes left cannot back must not reach it.
func (r *reader) count() uint32 {
	n := r.u32()
	if uint64(n) > uint64(len(r.rest)) {
		r.fail("%w", errTruncated)
		return 0
	}
	return n
}

func (r *reader) vector() []byte { return r.take(r.u32()) }

// each calls item for every element of a vector, and returns their number.
func (r *reader) each(item func()) uint32 {
	n := r.count()
	for i := uint32(0); i < n && r.err == nil; i++ {
		item()
	}
	return n
}

// valueType takes only the one-byte types of WebAssembly 2.0.
func (r *reader) valueType() byte {
	t := r.byte()
	if (t < 0x7b || t > 0x7f) && t != 0x70 && t != 0x6f {
		r.fail("it has the value type %#x, which is not in WebAssembly 2.0", t)
	}
	return t
}

func appendU32(out []byte, n uint32) []byte { return binary.AppendUvarint(out, uint64(n)) }

func appendVector(out, data []byte) []byte {
	return append(appendU32(out, uint32(len(data))), data...)
}

// appendI32Const takes a positive n. Its last byte must leave the sign bit clear.
func appendI32Const(out []byte, n uint32) []byte {
	out = append(out, opI32Const)
	for ; n >= 0x40; n >>= 7 {
		out = append(out, byte(n)|0x80)
	}
	return append(out, byte(n))
}
