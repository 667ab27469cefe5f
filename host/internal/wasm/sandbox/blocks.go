package sandbox

import "fmt"

const (
	// blocksLimit bounds what one call holds in the host: input, output, requests and replies.
	blocksLimit = 96 << 20
	// blockOverhead is never refunded, so that allocating and freeing cannot grow the table for ever.
	blockOverhead = 64
	offsetBits    = 32
)

// blocks is the memory that Extism guests share with their host. A handle is a
// block's number in the high bits; guests add offsets in the low ones. Zero is no block.
// A misuse panics, which wazero turns into a trap.
type blocks struct {
	in    *Instance
	table [][]byte
	used  uint64
}

func (b *blocks) alloc(size uint64) uint64 {
	return b.add(size, func() []byte { return make([]byte, size) })
}

// put takes data over without copying it.
func (b *blocks) put(data []byte) uint64 {
	return b.add(uint64(len(data)), func() []byte { return data })
}

// add asks for the content only once it is known to fit.
func (b *blocks) add(size uint64, content func() []byte) uint64 {
	if size == 0 {
		return 0
	}
	if size > blocksLimit || b.used+size > blocksLimit {
		panic(fmt.Errorf("it holds more than %d MiB of messages in the host", blocksLimit>>20))
	}
	if err := b.in.take(int64(size + blockOverhead)); err != nil {
		b.in.exhausted = fmt.Errorf("its messages ran out of memory %w", err)
		panic(err)
	}
	b.used += size + blockOverhead
	b.table = append(b.table, content())
	return uint64(len(b.table)) << offsetBits
}

// reset frees every block.
func (b *blocks) reset() {
	b.in.env.Account.Give(int64(b.used))
	b.table, b.used = nil, 0
}

// block returns nil for anything but the start of a live block.
func (b *blocks) block(handle uint64) []byte {
	index := handle>>offsetBits - 1
	if uint32(handle) != 0 || index >= uint64(len(b.table)) {
		return nil
	}
	return b.table[index]
}

func (b *blocks) free(handle uint64) {
	if block := b.block(handle); block != nil {
		b.used -= uint64(len(block))
		b.in.env.Account.Give(int64(len(block)))
		b.table[handle>>offsetBits-1] = nil
	}
}

func (b *blocks) at(address, size uint64) []byte {
	offset := uint64(uint32(address))
	return within(b.block(address-offset), offset, size)
}

func within(block []byte, offset, size uint64) []byte {
	if offset > uint64(len(block)) || size > uint64(len(block))-offset {
		panic(fmt.Errorf("it accessed %d bytes at offset %d of a %d-byte message", size, offset, len(block)))
	}
	return block[offset : offset+size]
}
