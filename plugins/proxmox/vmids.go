package main

import (
	"fmt"
	"hash/fnv"
	"iter"
	"strings"
)

// vmidRange belongs to one pool. Until its first disk is copied, a clone shows nothing but its VMID, so that must tell whose it is.
// The range also keeps the pool out of the race for /cluster/nextid, which gives every caller the same number.
type vmidRange struct{ first, count int }

// parseVMIDRange derives a range from the pool's tag if text is empty. Those lie above what /cluster/nextid hands out by default.
func parseVMIDRange(text, tag string) (vmidRange, error) {
	const lowest, size, blocks = 100_000_000, 10_000, 90_000
	if strings.TrimSpace(text) == "" {
		return vmidRange{lowest + hashBelow(blocks, tag)*size, size}, nil
	}
	from, to, _ := strings.Cut(text, "-")
	first, firstOK := parseVMID(strings.TrimSpace(from))
	last, lastOK := parseVMID(strings.TrimSpace(to))
	if !firstOK || !lastOK || last < first {
		return vmidRange{}, fmt.Errorf("vmids: %q is not a range such as 2000-2999", text)
	}
	return vmidRange{first, last - first + 1}, nil
}

func (r vmidRange) String() string { return fmt.Sprintf("%d-%d", r.first, r.first+r.count-1) }

func (r vmidRange) has(vmid int) bool { return vmid >= r.first && vmid < r.first+r.count }

func (r vmidRange) overlaps(other vmidRange) bool { return r.has(other.first) || other.has(r.first) }

// candidates starts at a place that follows from the machine's name. So a repeated create asks for
// the same VMID, which Proxmox grants once, and the VMID of a deleted machine is seldom the next one's.
func (r vmidRange) candidates(name string) iter.Seq[int] {
	return func(yield func(int) bool) {
		start := hashBelow(r.count, name)
		for i := range r.count {
			if !yield(r.first + (start+i)%r.count) {
				return
			}
		}
	}
}

func hashBelow(limit int, text string) int {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return int(hash.Sum64() % uint64(limit))
}
