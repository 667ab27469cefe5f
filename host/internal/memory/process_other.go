//go:build !linux

package memory

func dataIsLimited() bool { return false }
