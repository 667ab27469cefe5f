package backend

import (
	"time"

	"github.com/motley/motley/sdk/abi"
)

const (
	// LongestBackoff is the pause between calls during an outage.
	LongestBackoff = 15 * time.Second
	// UnclassifiedTries is for errors that say nothing of their nature, and for crashes.
	UnclassifiedTries = 3

	longestRetryAfter = 10 * time.Minute
)

// Backoff is the pause after so many failures, or the longer one that err asks for.
func Backoff(failures int, longest time.Duration, err *abi.Error) time.Duration {
	asked := time.Duration(min(err.RetryAfterSeconds, int(longestRetryAfter.Seconds()))) * time.Second
	return max(Doubled(time.Second, failures, longest), asked)
}

// Doubled is first, doubled for each time after the first, up to longest.
func Doubled(first time.Duration, times int, longest time.Duration) time.Duration {
	return min(first<<min(times-1, 16), longest)
}
