package manifest

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Module is the code that a manifest is resolved for.
type Module interface {
	// Digests returns its SHA-256 as it was delivered and, last, unpacked.
	Digests() []string
	// Signers returns the IDs of the trusted keys that have signed it.
	Signers() []string
}

// checkOptIn looks for an entry that admits the plugin: NAME, sha256:DIGEST, key:ID, or NAME@ and one of those two.
func checkOptIn(secret *corev1.Secret, plugin string, module Module) error {
	entries := annotationList(secret, pluginsAnnotation)
	if slices.Contains(entries, plugin) {
		return nil
	}
	var wanted []string
	for _, entry := range entries {
		if code := strings.TrimPrefix(strings.ToLower(entry), plugin+"@"); strings.HasPrefix(code, "sha256:") || strings.HasPrefix(code, "key:") {
			wanted = append(wanted, code)
		}
	}
	if len(wanted) == 0 {
		return fmt.Errorf("the Secret %s has not opted in: add %s to its annotation %s", secret.Name, plugin, pluginsAnnotation)
	}
	// To add the bare name here would open the Secret to any module.
	if module == nil {
		return fmt.Errorf("the Secret %s has opted in only for certain modules, and there is none yet: deliver the module, "+
			"or keep a registry's login in a Secret of its own, which opts in with the name %s", secret.Name, plugin)
	}
	if slices.ContainsFunc(module.Signers(), func(id string) bool { return slices.Contains(wanted, "key:"+id) }) {
		return nil
	}
	digests := module.Digests()
	if slices.ContainsFunc(digests, func(digest string) bool { return slices.Contains(wanted, "sha256:"+digest) }) {
		return nil
	}
	offers := []string{plugin + "@sha256:" + digests[len(digests)-1]}
	for _, id := range module.Signers() {
		offers = append(offers, plugin+"@key:"+id)
	}
	return fmt.Errorf("the Secret %s has opted in only for other modules: if you trust this one, add %s to its annotation %s",
		secret.Name, strings.Join(offers, " or "), pluginsAnnotation)
}
