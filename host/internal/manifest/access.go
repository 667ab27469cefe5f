package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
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
	const reads = "config: reads the Secret "
	for _, reference := range oldSecrets {
		if !slices.Contains(newSecrets, reference) {
			change.Removed = append(change.Removed, reads+reference)
		}
	}
	for _, reference := range newSecrets {
		if !slices.Contains(oldSecrets, reference) {
			change.Added, change.Wider = append(change.Added, reads+reference), true
		}
	}
	return change
}

// access returns the grants in one spelling, and the Secrets' keys that config names.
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
	return grants, sortedSet(secretsIn(config))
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

func (g grant) String() string {
	where := cmp.Or(g.ownDestination(), "no URL")
	switch {
	case g.URL != nil && g.URL.literal == "":
		where = "the URL in " + g.URL.describe()
	case g.URL != nil:
		where = "a URL that is not valid" // It may hold a password.
		if parsed, err := egress.ParsePrefix(g.URL.literal); err == nil {
			where = parsed.String()
		}
	}
	parts := []string{fmt.Sprintf("%s: %s %s", cmp.Or(g.Name, "unnamed"), strings.Join(g.Methods, ", "), where)}
	add := func(applies bool, format string, args ...any) {
		if applies {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	add(len(g.Paths) > 0, "only %s", strings.Join(g.Paths, " "))
	for _, c := range g.credentials() {
		parts = append(parts, "with "+c.describe().Credential)
	}
	add(g.CABundle != nil, "trusting the certificates in %s", g.CABundle.describe())
	add(g.Budget.PerHour > 0, "at most %d an hour and %d at once", g.Budget.PerHour, burst(g.Budget))
	add(g.Budget.ReservePercent > 0, "leaving %d%% of the rate limit", g.Budget.ReservePercent)
	add(g.StopOnUnauthorized, "stopping at a 401")
	return strings.Join(parts, ", ")
}

// describe says where a value comes from, and never what it is.
func (v *value) describe() string {
	var origins []string
	for ; v != nil; v = v.Default {
		switch {
		case v.Secret != "":
			origins = append(origins, "the Secret "+v.Secret)
		case v.reference == (reference{}):
			origins = append(origins, "the manifest")
		default:
			origins = append(origins, v.Flag+v.Env+v.File+v.FileFromEnv)
		}
	}
	return strings.Join(origins, " or ")
}
