package manifest

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/motley/motley/host/internal/egress"
)

// The annotations by which a Secret opts in. Whoever can write a ConfigMap can
// name any Secret, so what may be done with one is said on the Secret alone.
const (
	pluginsAnnotation     = "motley/plugins"
	urlsAnnotation        = "motley/urls"
	readableAnnotation    = "motley/readable-keys"
	serverNamesAnnotation = "motley/server-names"
)

// secretKey is one key of a Secret that has opted in for the plugin.
type secretKey struct {
	*corev1.Secret
	key string
}

func findSecret(host *Host, plugin, reference string) (*secretKey, error) {
	name, key, _ := strings.Cut(reference, "/")
	if len(validation.IsDNS1123Subdomain(name)) > 0 || len(validation.IsConfigMapKey(key)) > 0 {
		return nil, fmt.Errorf("$secret is NAME/KEY, in Motley's namespace, not %.80q", reference)
	}
	if host.Secret == nil {
		return nil, errors.New("$secret needs a cluster: pass --namespace")
	}
	secret, err := host.Secret(name)
	if err != nil {
		return nil, err
	}
	if err := checkOptIn(secret, plugin, host.Module); err != nil {
		return nil, err
	}
	if _, ok := secret.Data[key]; !ok {
		return nil, fmt.Errorf("the Secret %s has no key %s", name, key)
	}
	return &secretKey{secret, key}, nil
}

func annotationList(secret *corev1.Secret, annotation string) []string {
	return splitList(secret.Annotations[annotation])
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func (s *secretKey) data() []byte { return s.Data[s.key] }

func (s *secretKey) checkReadable() error {
	if !slices.Contains(annotationList(s.Secret, readableAnnotation), s.key) {
		return fmt.Errorf("the plugin could read it, which the Secret %s does not allow: add %s to its annotation %s if it is no credential", s.Name, s.key, readableAnnotation)
	}
	return nil
}

// checkDestinations takes none for a grant whose URL is not known beforehand.
func checkDestinations(secret *corev1.Secret, destinations []*url.URL) error {
	if len(destinations) == 0 {
		return fmt.Errorf("the Secret %s goes only to the URLs in its annotation %s, and this grant has no url", secret.Name, urlsAnnotation)
	}
	for _, destination := range destinations {
		if err := checkDestination(secret, destination); err != nil {
			return err
		}
	}
	return nil
}

func checkDestination(secret *corev1.Secret, destination *url.URL) error {
	for _, written := range annotationList(secret, urlsAnnotation) {
		allowed, err := egress.ParsePrefix(written)
		if err != nil {
			return fmt.Errorf("the annotation %s of the Secret %s: %w", urlsAnnotation, secret.Name, err)
		}
		if egress.Below(destination, allowed) {
			return nil
		}
	}
	return fmt.Errorf("the Secret %s may not be sent to %s: add that URL to its annotation %s", secret.Name, destination, urlsAnnotation)
}
