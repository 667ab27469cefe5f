package sandbox

import (
	"time"

	"github.com/motley/motley/host/internal/memory"
)

const (
	// firstGrowth is how much an instance is expected to grow before any call has shown it: to twice its size, but
	// by no more than this. A Go guest starts to collect its garbage within it.
	firstGrowth = 6 << 20
	// reviewEvery is how often a share is cut back to what calls have needed since the last time.
	reviewEvery = 10 * time.Minute
)

// Share is the memory that is kept for a pool whatever other plugins do: enough for the largest
// of its recent calls, and for small ones beside that.
type Share struct {
	account *memory.Account
	calls   int64
	growth  int64

	started, reserved int64
	// inherited is the share of the revision that this one is to replace.
	inherited int64
	// needs is by export, and recent is the same since reviewedAt.
	needs, recent map[string]int64
	reviewedAt    time.Time
}

// NewShare keeps room in account for so many calls. Unless growth is zero, it grows to no more than that many times its first size.
func NewShare(account *memory.Account, calls, growth int) *Share {
	return &Share{account: account, calls: int64(calls), growth: int64(growth), needs: map[string]int64{}, recent: map[string]int64{}, reviewedAt: time.Now()}
}

// Inherit lets the share of an update become as large as that of the serving revision, even if nothing stays free.
// That room is what the serving one had to leave when it grew.
func (s *Share) Inherit(serving *Pool) {
	serving.mu.Lock()
	defer serving.mu.Unlock()
	s.inherited = serving.share.reserved
	s.account.Allow(s.inherited)
}

// NewAccount returns an account for an instance that is to be put into the pool.
func (s *Share) NewAccount() *memory.Account { return s.account.NewAccount() }

// Reserve sizes the share by an instance that is ready for its first call. Call it before the pool is used.
func (s *Share) Reserve(like *Instance) error {
	s.started, _ = like.env.Account.Measure()
	err := s.resize(s.firstSize())
	if err != nil {
		s.account.Reclaim()
		err = s.resize(s.firstSize())
	}
	s.account.Allow(max(s.firstSize(), s.inherited))
	return err
}

func (s *Share) smallCall() int64 { return s.started + min(s.started, firstGrowth) }

func (s *Share) firstSize() int64 { return s.calls * s.smallCall() }

func (s *Share) need(export string) int64 { return max(s.needs[export], s.smallCall()) }

// learn takes note of a call that ended in order. The call must still hold its peak, so that nobody else can take that first.
func (s *Share) learn(export string, peak int64) {
	s.needs[export] = max(s.needs[export], peak)
	s.recent[export] = max(s.recent[export], peak)
	s.fit()
}

// review forgets the needs that have not come up again, if that is due. It reports whether it was.
func (s *Share) review() bool {
	if time.Since(s.reviewedAt) < reviewEvery {
		return false
	}
	s.needs, s.recent, s.reviewedAt = s.recent, map[string]int64{}, time.Now()
	s.account.Allow(s.firstSize())
	s.fit()
	return true
}

func (s *Share) fit() {
	largest := s.smallCall()
	for _, need := range s.needs {
		largest = max(largest, need)
	}
	if s.growth > 0 {
		largest = min(largest, s.growth*s.smallCall())
	}
	if err := s.resize(largest + (s.calls-1)*s.smallCall()); err != nil {
		_ = s.resize(max(largest, s.reserved)) // The account holds that much already.
	}
}

func (s *Share) resize(bytes int64) error {
	if err := s.account.Reserve(bytes); err != nil {
		return err
	}
	s.reserved = bytes
	return nil
}

// exceeded reports whether the pool holds more than its share.
func (s *Share) exceeded() bool {
	used, _ := s.account.Measure()
	return used > s.reserved
}
