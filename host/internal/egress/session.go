package egress

import (
	"cmp"
	"context"
	"crypto/sha256"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/motley/motley/sdk/abi"
)

const (
	loginTimeout = 15 * time.Second
	// A token is renewed this long before it expires, or halfway through a shorter life.
	renewAhead = 5 * time.Minute
	// expiryMargin leaves a request the time to arrive.
	expiryMargin = 10 * time.Second

	// The pause after a failed login doubles each time.
	firstOutagePause    = time.Second
	longestOutagePause  = 30 * time.Second
	firstRefusalPause   = 30 * time.Second
	longestRefusalPause = 15 * time.Minute
	// keepRefusedToken is how long a 401 causes no login once a new token has met one too.
	keepRefusedToken = time.Minute

	unusedSession = 24 * time.Hour
	mostSessions  = 256
)

type sessionKey [sha256.Size]byte

// sessions holds one plugin's logins. They outlive reloads, or each reload would try a wrong password again.
type sessions struct {
	now func() time.Time

	mu    sync.Mutex // also guards each session
	byKey map[sessionKey]*session
}

// session is the state of one account's login.
type session struct {
	all    *sessions
	usedAt time.Time

	current            *accessToken
	renewAt, expiresAt time.Time // zero if the lifetime is unknown
	keepUntil          time.Time
	lastValues         []string // of the newest token, also once it is dropped

	pending  chan struct{} // closed when the login under way ends
	failure  *loginFailure
	failedAt time.Time
	pause    time.Duration
}

func (all *sessions) get(key sessionKey) *session {
	all.mu.Lock()
	defer all.mu.Unlock()
	now := all.now()
	if all.byKey[key] == nil {
		// Those of passwords that have changed are dropped, and sooner if a writer of manifests makes many.
		keep := unusedSession
		if len(all.byKey) >= mostSessions {
			keep = time.Minute
		}
		maps.DeleteFunc(all.byKey, func(_ sessionKey, s *session) bool { return now.Sub(s.usedAt) > keep })
		all.byKey[key] = &session{all: all}
	}
	all.byKey[key].usedAt = now
	return all.byKey[key]
}

// token returns a valid token. Requests share one login, which no request's deadline cuts short,
// and wait for it only if there is no token to go on with.
func (s *session) token(ctx context.Context, stopOnRefusal bool, logIn func(context.Context) (accessToken, *loginFailure)) (accessToken, *abi.Error) {
	s.all.mu.Lock()
	now := s.all.now()
	if !s.expiresAt.IsZero() && !now.Before(s.expiresAt) {
		s.current = nil
	}
	due := s.current == nil || (!s.renewAt.IsZero() && !now.Before(s.renewAt))
	paused := s.failure != nil && (now.Before(s.failedAt.Add(s.pause)) || (stopOnRefusal && s.failure.refused))
	if due && !paused && s.pending == nil {
		s.pending = make(chan struct{})
		go s.run(logIn, now)
	}
	current, pending := s.current, s.pending
	s.all.mu.Unlock()
	if current != nil {
		return *current, nil
	}
	if pending != nil {
		select {
		case <-pending:
		case <-ctx.Done():
			return accessToken{}, &abi.Error{Kind: abi.Transient, Message: "the login has not been answered yet"}
		}
	}
	return s.outcome(stopOnRefusal)
}

func (s *session) run(logIn func(context.Context) (accessToken, *loginFailure), startedAt time.Time) {
	ctx, cancel := context.WithTimeout(context.Background(), loginTimeout)
	defer cancel()
	fresh, failure := logIn(ctx)

	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	close(s.pending)
	s.pending, s.failure = nil, failure
	switch {
	case failure == nil:
		fresh.replaced, s.lastValues = s.lastValues, fresh.values
		s.current, s.pause, s.renewAt, s.expiresAt = &fresh, 0, time.Time{}, time.Time{}
		if life := fresh.lifetime; life > 0 {
			s.renewAt = startedAt.Add(life - min(renewAhead, life/2))
			s.expiresAt = startedAt.Add(life - min(expiryMargin, life/4))
		}
	case failure.refused:
		s.failedAt, s.pause = s.all.now(), min(max(2*s.pause, firstRefusalPause), longestRefusalPause)
	default:
		s.failedAt, s.pause = s.all.now(), min(max(2*s.pause, firstOutagePause), longestOutagePause)
	}
}

// outcome is the result of the last login.
func (s *session) outcome(stopOnRefusal bool) (accessToken, *abi.Error) {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	if s.current != nil {
		return *s.current, nil
	}
	if s.failure == nil {
		return accessToken{}, &abi.Error{Kind: abi.Transient, Message: "the new token was refused at once"}
	}
	failure := s.failure.Error
	switch {
	case failure.Kind == abi.Transient:
		failure.RetryAfterSeconds = int(math.Ceil(max(s.failedAt.Add(s.pause).Sub(s.all.now()), 0).Seconds()))
	case s.failure.refused && stopOnRefusal:
		failure.Fix = cmp.Or(failure.Fix, "Correct the credential.") + " The login is not tried again until it changes."
	case s.failure.refused:
		failure.Fix = cmp.Or(failure.Fix, "Correct the credential.") + " A changed one is tried at once, and this one again within 15 minutes."
	}
	return accessToken{}, &failure
}

// discard drops a token that met a 401, and reports whether the request is worth repeating.
func (all *sessions) discard(value string) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.holderLocked(value)
	if s == nil {
		return true // Another request has dropped it.
	}
	if all.now().Before(s.keepUntil) {
		return false
	}
	s.current = nil
	return true
}

// keep notes that a new token met a 401 too, so logging in is no cure.
func (all *sessions) keep(value string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if s := all.holderLocked(value); s != nil {
		s.keepUntil = all.now().Add(keepRefusedToken)
	}
}

func (all *sessions) holderLocked(value string) *session {
	for _, s := range all.byKey {
		if s.current != nil && s.current.values[0] == value {
			return s
		}
	}
	return nil
}
