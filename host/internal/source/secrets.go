package source

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

const secretTimeout = 3 * time.Second

// secrets holds the Secrets that manifests name. They are fetched by name, so
// that Motley needs no right to list the others.
type secrets struct {
	client typedv1.SecretInterface

	mu    sync.Mutex
	known map[string]*knownSecret
}

type knownSecret struct {
	secret *corev1.Secret
	err    error
	used   bool // since the last refresh
}

func (s *secrets) get(name string) (*corev1.Secret, error) {
	s.mu.Lock()
	known := s.known[name]
	s.mu.Unlock()
	if known == nil {
		known = s.fetch(context.Background(), name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	known.used = true
	return known.secret, known.err
}

// fetch keeps the last good copy through an outage, but not once the Secret is gone or forbidden.
func (s *secrets) fetch(ctx context.Context, name string) *knownSecret {
	ctx, cancel := context.WithTimeout(ctx, secretTimeout)
	defer cancel()
	secret, err := s.client.Get(ctx, name, metav1.GetOptions{})
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.known[name]
	if known == nil {
		known = &knownSecret{}
		s.known[name] = known
	}
	switch {
	case err == nil:
		known.secret, known.err = secret, nil
	case apierrors.IsNotFound(err):
		known.secret, known.err = nil, fmt.Errorf("there is no Secret %s in Motley's namespace", name)
	case apierrors.IsForbidden(err):
		known.secret, known.err = nil, fmt.Errorf("motley's service account may not get the Secret %s: add it to the Secrets that its Role names", name)
	case known.secret == nil && known.err == nil:
		known.err = fmt.Errorf("reading the Secret %s: %w", name, err)
	}
	return known
}

// refresh fetches again those in use, and drops the others.
func (s *secrets) refresh(ctx context.Context) {
	s.mu.Lock()
	maps.DeleteFunc(s.known, func(_ string, known *knownSecret) bool { return !known.used })
	for _, known := range s.known {
		known.used = false
	}
	names := slices.Collect(maps.Keys(s.known))
	s.mu.Unlock()
	var fetches sync.WaitGroup
	for _, name := range names {
		fetches.Go(func() { s.fetch(ctx, name) })
	}
	fetches.Wait()
}
