//go:build !unix

package sandbox

func reserve(size int) ([]byte, error) { return make([]byte, size), nil }

func commit([]byte) error { return nil }

func unreserve([]byte) {}
