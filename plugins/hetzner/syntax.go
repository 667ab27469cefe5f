package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func sortedKeys(labels map[string]string) (keys []string) {
	for key := range labels {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

// maskRange clears the host bits of an IPv4 range. Package net/netip is too big for a module.
func maskRange(text string) (masked string, ok bool) {
	address, length, _ := strings.Cut(text, "/")
	bits, err := strconv.ParseUint(length, 10, 8)
	if err != nil || bits > 32 || strings.Count(address, ".") != 3 {
		return "", false
	}
	var ip uint64
	for _, part := range strings.Split(address, ".") {
		octet, err := strconv.ParseUint(part, 10, 8)
		if err != nil {
			return "", false
		}
		ip = ip<<8 | octet
	}
	ip &^= 1<<(32-bits) - 1
	return fmt.Sprintf("%d.%d.%d.%d/%d", ip>>24, byte(ip>>16), byte(ip>>8), byte(ip), bits), true
}
