package skim

import "math/bits"

// Each turn of a loop is dear in the sandbox, so these look at eight bytes at once.
// A match sets the top bit of its byte. Only the first is certain.
const (
	wordSize = 8
	lowBits  = 0x0101010101010101
	topBits  = 0x8080808080808080
)

func word(text string) uint64 {
	_ = text[wordSize-1]
	return uint64(text[0]) | uint64(text[1])<<8 | uint64(text[2])<<16 | uint64(text[3])<<24 |
		uint64(text[4])<<32 | uint64(text[5])<<40 | uint64(text[6])<<48 | uint64(text[7])<<56
}

func below(w, limit uint64) uint64 { return (w - limit*lowBits) &^ w & topBits }

func equal(w, b uint64) uint64 { return below(w^(b*lowBits), 1) }

func quotesAndEscapes(w uint64) uint64 { return equal(w, '"') | equal(w, '\\') }

// firstOf returns the index of the first match, or wordSize.
func firstOf(matches uint64) int { return bits.TrailingZeros64(matches) >> 3 }
