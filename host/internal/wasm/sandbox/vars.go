package sandbox

import (
	"bytes"
	"container/list"
	"sync"

	"github.com/motley/motley/host/internal/memory"
)

const (
	varsLimit   = 4 << 20
	varOverhead = 128
)

// Vars holds Extism variables for the instances that share it. It is a cache:
// when it is full, those used longest ago go, and what its account has no room for is not kept.
type Vars struct {
	Account *memory.Account

	mu     sync.Mutex
	byKey  map[string]*list.Element
	byUse  list.List // of variable, newest first
	weight int
}

type variable struct {
	key   string
	value []byte
}

func (v variable) weight() int { return len(v.key) + len(v.value) + varOverhead }

func (v *Vars) get(key string) []byte {
	v.mu.Lock()
	defer v.mu.Unlock()
	element := v.byKey[key]
	if element == nil {
		return nil
	}
	v.byUse.MoveToFront(element)
	return bytes.Clone(element.Value.(variable).value)
}

// set deletes the variable if value is empty.
func (v *Vars) set(key string, value []byte) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if element := v.byKey[key]; element != nil {
		v.remove(element)
	}
	added := variable{key, value}
	if len(value) == 0 || added.weight() > varsLimit {
		return
	}
	for v.weight+added.weight() > varsLimit {
		v.remove(v.byUse.Back())
	}
	if err := v.Account.Take(int64(added.weight())); err != nil {
		return
	}
	if v.byKey == nil {
		v.byKey = map[string]*list.Element{}
	}
	added.value = bytes.Clone(value)
	v.byKey[key] = v.byUse.PushFront(added)
	v.weight += added.weight()
}

func (v *Vars) remove(element *list.Element) {
	removed := v.byUse.Remove(element).(variable)
	delete(v.byKey, removed.key)
	v.weight -= removed.weight()
	v.Account.Give(int64(removed.weight()))
}
