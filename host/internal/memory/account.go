package memory

// Account counts the memory of one user. It holds what it uses or what it has reserved, whichever is more.
//
// What is reserved can always be used. An account that draws on the budget gets more only while as
// much stays free as it then holds past its allowance.
// So however many accounts are greedy, some memory is left for one that asks for little.
type Account struct {
	budget *Budget
	parent *Account // nil if it draws on the budget
	limit  int64

	allowance, reserved, used, peak int64
}

// NewAccount returns an account that never holds more than limit.
func (b *Budget) NewAccount(limit int64) *Account { return &Account{budget: b, limit: limit} }

// NewAccount returns an account whose memory counts as used in a. What it takes stays reserved until its next Reserve.
func (a *Account) NewAccount() *Account { return &Account{budget: a.budget, parent: a, limit: a.limit} }

// Take uses more, or fails with ErrAccountLimit or a *Shortage.
func (a *Account) Take(bytes int64) error {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	if a.parent != nil {
		return a.setLocked(max(a.reserved, a.used+bytes), a.used+bytes)
	}
	return a.setLocked(a.reserved, a.used+bytes)
}

// Give undoes Take.
func (a *Account) Give(bytes int64) { _ = a.Take(-bytes) } // Less always fits.

// Reserve replaces the reservation, or fails as Take does. It never fails for what the account already holds.
func (a *Account) Reserve(bytes int64) error {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	return a.setLocked(bytes, a.used)
}

// Allow sets how much the account may hold without leaving anything free for it.
func (a *Account) Allow(bytes int64) {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.allowance = bytes
}

// Close gives back all that the account holds. Those under it must be closed by then.
func (a *Account) Close() {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	delete(a.budget.reclaimers, a)
	_ = a.setLocked(0, 0) // Less always fits.
}

// NoteMapped says that so much more, or less, of what was taken lies outside Go's heap.
func (a *Account) NoteMapped(more int64) {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.budget.noteMappedLocked(more)
}

// Measure returns what the account uses, and the most that it has used since it was last measured.
func (a *Account) Measure() (used, peak int64) {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	peak, a.peak = a.peak, a.used
	return a.used, peak
}

func (a *Account) setLocked(reserved, used int64) (err error) {
	held := max(reserved, used)
	more := held - max(a.reserved, a.used)
	switch {
	case held > a.limit:
		err = ErrAccountLimit
	case a.parent != nil:
		err = a.parent.setLocked(a.parent.reserved, a.parent.used+more)
	default:
		err = a.budget.changeLocked(more, max(held-a.allowance, 0))
	}
	if err == nil {
		a.reserved, a.used, a.peak = reserved, used, max(a.peak, used)
	}
	return err
}
