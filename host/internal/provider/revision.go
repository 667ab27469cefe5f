package provider

import (
	"sync"

	"github.com/motley/motley/host/internal/backend"
)

// revision counts the calls under way, so that it is closed only after they end.
type revision struct {
	backend.Revision
	calls sync.WaitGroup
}
