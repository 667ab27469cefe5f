package sandbox

import "github.com/motley/motley/host/internal/memory"

// firstGrowth is how much an instance is expected to grow before any call has shown it: to twice its size, but
// by no more than this. A Go guest starts to collect its garbage within it.
const firstGrowth = 6 << 20

// Share is the memory that is kept for a pool whatever other plugins do: enough for a few
// calls at a time. It grows with what calls have needed, while the budget has room.
type Share struct {
	account *memory.Account
	calls   int64
	most    int64

	started, reserved int64
	needs             map[string]int64 // by export
}

// NewShare keeps room in account for so many calls, of at most largestCall bytes each.
func NewShare(account *memory.Account, calls int, largestCall int64) *Share {
	return &Share{account: account, calls: int64(calls), most: largestCall, needs: map[string]int64{}}
}

// NewAccount returns an account for an instance that is to be put into the pool.
func (s *Share) NewAccount() *memory.Account { return s.account.NewAccount() }

// Reserve sizes the share by an instance that is ready for its first call. Call it before the pool is used.
func (s *Share) Reserve(like *Instance) error {
	s.started, _ = like.env.Account.Measure()
	return s.grow(s.need(""))
}

func (s *Share) need(export string) int64 {
	return max(s.needs[export], s.started+min(s.started, firstGrowth))
}

// learn takes note of a call that ended in order. An instance that did not grow may be large from another export.
func (s *Share) learn(export string, before, peak int64, grew bool) {
	if !grew {
		peak = min(peak, s.started+peak-before)
	}
	s.needs[export] = max(s.needs[export], peak)
	_ = s.grow(s.needs[export] * 5 / 4) // Without room it stays as it is.
}

func (s *Share) grow(call int64) error {
	wanted := s.calls * min(call, s.most)
	if wanted <= s.reserved {
		return nil
	}
	if err := s.account.Reserve(wanted); err != nil {
		return err
	}
	s.reserved = wanted
	return nil
}
