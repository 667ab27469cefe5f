package egress

import (
	"crypto/sha256"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/motley/motley/sdk/abi"
)

const (
	defaultPause      = 10 * time.Second
	longestPause      = time.Minute
	longestRetryAfter = 10 * time.Minute
	// A pause lasts until this many requests are free again. With fewer, a listing of several pages might never get through.
	headroom = 20
)

// allowance is what a grant may still send. It outlives reloads, or they would be a way round it.
type allowance struct {
	// preferred is the index of the URL that is tried first. It moves on when that one fails.
	preferred atomic.Int32

	mu          sync.Mutex
	limiters    map[Budget]*rate.Limiter
	pausedUntil time.Time
	pausedFor   string
	refused     map[[sha256.Size]byte]bool // the credentials that met a 401
}

func (a *allowance) take(budget Budget, now time.Time) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now.Before(a.pausedUntil) {
		return waitError(a.pausedFor, a.pausedUntil.Sub(now))
	}
	if budget.PerHour == 0 {
		return nil
	}
	if a.limiters[budget] == nil {
		a.limiters[budget] = rate.NewLimiter(rate.Limit(budget.PerHour)/3600, budget.Burst)
	}
	if !a.limiters[budget].AllowN(now, 1) {
		return waitError(fmt.Sprintf("the manifest's budget of %d requests an hour is spent", budget.PerHour), time.Hour/time.Duration(budget.PerHour))
	}
	return nil
}

func waitError(why string, wait time.Duration) *abi.Error {
	return &abi.Error{
		Kind: abi.Transient, Message: "request held back: " + why, RetryAfterSeconds: int(math.Ceil(wait.Seconds())),
		Fix: "Motley goes on by itself. If this lasts, find what else uses the API's rate limit, or change the grant's budget.",
	}
}

// heed pauses the grant if the server says that its rate limit is used up, or nearly.
func (a *allowance) heed(res *http.Response, budget Budget, now time.Time) {
	number := func(header string) (int, bool) {
		n, err := strconv.ParseInt(res.Header.Get(header), 10, 32)
		return int(n), err == nil && n >= 0
	}
	limit, hasLimit := number("RateLimit-Limit")
	remaining, hasRemaining := number("RateLimit-Remaining")
	reserve := limit * budget.ReservePercent / 100
	tooMany := res.StatusCode == http.StatusTooManyRequests
	if low := hasLimit && hasRemaining && remaining < reserve; !tooMany && !low {
		return
	}

	pause := defaultPause
	// RateLimit-Reset is when the limit is whole again, which gives the pace at which it refills.
	if reset, err := strconv.ParseInt(res.Header.Get("RateLimit-Reset"), 10, 64); err == nil && hasLimit && hasRemaining && remaining < limit && reset > now.Unix() {
		each := time.Unix(reset, 0).Sub(now) / time.Duration(limit-remaining)
		pause = min(min(each, longestPause)*time.Duration(max(min(reserve+headroom, limit)-remaining, 1)), longestPause)
	}
	why := "the rest of the API's rate limit is reserved for its other users"
	if tooMany {
		why = "the API's rate limit is used up"
		if seconds, ok := number("Retry-After"); ok {
			pause = min(time.Duration(seconds)*time.Second, longestRetryAfter)
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if until := now.Add(pause); until.After(a.pausedUntil) {
		a.pausedUntil, a.pausedFor = until, why
	}
}

func (a *allowance) refuse(credential string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refused[sha256.Sum256([]byte(credential))] = true
}

func (a *allowance) wasRefused(credential string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.refused[sha256.Sum256([]byte(credential))]
}
