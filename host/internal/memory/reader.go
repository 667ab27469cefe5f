package memory

import (
	"context"
	"io"
)

// copiesWhileReading is how often a reply is in memory at once: in pieces, joined, and masked.
const copiesWhileReading = 3

type takeKey struct{}

// WithTake returns a context under which Reader calls take for the memory that it is about to need.
func WithTake(ctx context.Context, take func(bytes int64) error) context.Context {
	return context.WithValue(ctx, takeKey{}, take)
}

// Reader counts a reply that is being read into memory, and fails as soon as that does not fit.
func Reader(ctx context.Context, reply io.Reader) io.Reader {
	if take, ok := ctx.Value(takeKey{}).(func(int64) error); ok {
		return countedReader{reply, take}
	}
	return reply
}

type countedReader struct {
	from io.Reader
	take func(int64) error
}

func (r countedReader) Read(into []byte) (int, error) {
	n, err := r.from.Read(into)
	if err := r.take(copiesWhileReading * int64(n)); err != nil {
		return n, err
	}
	return n, err
}
