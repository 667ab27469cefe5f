package manifest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/motley/motley/host/internal/egress"
)

// AccessChange is how two manifests differ in their grants, and in the Secrets that they let the plugin read.
// It goes by what is written, so it needs no Secret and shows no credential.
type AccessChange struct {
	Removed, Added []string
	// Wider is set unless everything that is added lies within what there was.
	Wider bool
}

// CompareAccess takes nil for no manifest.
func CompareAccess(before, after *Manifest) AccessChange {
	var change AccessChange
	oldGrants, oldSecrets := before.access()
	newGrants, newSecrets := after.access()
	for _, g := range oldGrants {
		if !slices.ContainsFunc(newGrants, g.equal) {
			change.Removed = append(change.Removed, g.String())
		}
	}
	for _, g := range newGrants {
		if !slices.ContainsFunc(oldGrants, g.equal) {
			change.Added = append(change.Added, g.String())
			change.Wider = change.Wider || !slices.ContainsFunc(oldGrants, g.within)
		}
	}
	for _, use := range oldSecrets {
		if !slices.Contains(newSecrets, use) {
			change.Removed = append(change.Removed, use)
		}
	}
	for _, use := range newSecrets {
		if !slices.Contains(oldSecrets, use) {
			change.Added, change.Wider = append(change.Added, use), true
		}
	}
	return change
}

// access returns the grants in one spelling, and a line for each other use of a secret.
func (m *Manifest) access() (grants []grant, secrets []string) {
	if m == nil || m.Disabled {
		return nil, nil
	}
	for _, g := range m.HTTP {
		methods := strings.Fields(strings.ToUpper(cmp.Or(strings.Join(g.Methods, " "), http.MethodGet)))
		g.Name, g.Methods, g.Paths = strings.ToLower(g.Name), sortedSet(methods), sortedSet(g.Paths)
		grants = append(grants, g)
	}
	var config any
	_ = json.Unmarshal(m.Config, &config) // It is JSON or empty.
	for _, reference := range sortedSet(secretsIn(config)) {
		secrets = append(secrets, "config: reads the Secret "+reference)
	}
	return grants, append(secrets, m.pullAccess()...)
}

func sortedSet(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

func secretsIn(tree any) (references []string) {
	switch node := tree.(type) {
	case []any:
		for _, item := range node {
			references = append(references, secretsIn(item)...)
		}
	case map[string]any:
		for key, item := range node {
			// A reference's keys are decoded in any letter case.
			if reference, ok := item.(string); ok && strings.EqualFold(key, "$secret") {
				references = append(references, reference)
			}
			references = append(references, secretsIn(item)...)
		}
	}
	return references
}

func (g grant) equal(other grant) bool { return reflect.DeepEqual(g, other) }

// within reports whether outer allows all that g does. Any field that it does not know of must be equal.
func (g grant) within(outer grant) bool {
	if !subset(g.Methods, outer.Methods) || !withinBudget(g.Budget, outer.Budget) {
		return false
	}
	if len(outer.Paths) > 0 && (len(g.Paths) == 0 || !subset(g.Paths, outer.Paths)) {
		return false
	}
	if len(outer.Paths) == 0 && g.URL != nil && outer.URL != nil {
		inner, innerErr := egress.ParsePrefix(g.URL.literal)
		prefix, prefixErr := egress.ParsePrefix(outer.URL.literal)
		if innerErr == nil && prefixErr == nil && egress.Below(inner, prefix) {
			g.URL = outer.URL
		}
	}
	g.Name, g.Methods, g.Paths, g.Budget = outer.Name, outer.Methods, outer.Paths, outer.Budget
	g.StopOnUnauthorized = g.StopOnUnauthorized && outer.StopOnUnauthorized
	return g.equal(outer)
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(one string) bool { return !slices.Contains(all, one) })
}

func withinBudget(b, outer egress.Budget) bool {
	capped := outer.PerHour == 0 || (b.PerHour > 0 && b.PerHour <= outer.PerHour && burst(b) <= burst(outer))
	return capped && b.ReservePercent >= outer.ReservePercent
}
