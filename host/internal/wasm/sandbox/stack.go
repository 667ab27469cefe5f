package sandbox

import (
	"fmt"
	"reflect"

	"github.com/tetratelabs/wazero/api"
)

const (
	// A native stack may be this part of the memory limit. wazero's own ceiling is over 80 MB.
	stackDivisor = 8
	// A stack doubles by copying, so one that grows takes three times its size.
	stackCopies = 3
	// A stack up to smallStack is kept for the next call, as part of instanceOverhead.
	smallStack = 64 << 10
)

// nativeStack is the stack on which one function's compiled code runs, in Go's heap.
// wazero can neither limit nor report it, so its size is read from the field that holds it.
type nativeStack struct {
	slice reflect.Value
	taken int64
}

func stackOf(function api.Function) nativeStack {
	return nativeStack{slice: reflect.Indirect(reflect.ValueOf(function)).FieldByName("stack")}
}

// size is zero for an imported function that the module exports again.
func (s *nativeStack) size() int64 {
	if !s.slice.IsValid() {
		return 0
	}
	return int64(s.slice.Len())
}

// countStack takes memory for the stack's growth, or says why the guest must stop. The meter bounds that growth between two pauses.
func (in *Instance) countStack() error {
	size, limit := in.stack.size(), int64(in.env.MemoryLimit/stackDivisor)
	if size <= smallStack || stackCopies*size == in.stack.taken {
		return nil
	}
	if size > limit {
		return fmt.Errorf("it recursed too deeply: stack overflow past %d KiB, which follows limits.memoryMiB", limit>>10)
	}
	if err := in.take(stackCopies*size - in.stack.taken); err != nil {
		return fmt.Errorf("its stack ran out of memory %w", err)
	}
	in.stack.taken = stackCopies * size
	return nil
}
