package replacer

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// DefaultDelay is CA's own wait before it removes a node, so that a short peak is over before anything moves.
const DefaultDelay = 10 * time.Minute

// Overflow says which groups' Nodes come back, and how soon.
type Overflow struct {
	Rules []Rule
	// Delay is how old a Node must be to move, and the first pause after a failure.
	Delay time.Duration
}

// Rule names a preferred group, and those that take its pods while it cannot.
type Rule struct {
	Preferred string
	Fallbacks []string
}

// ParseRules reads rules that are written PREFERRED=FALLBACK,FALLBACK.
func ParseRules(written []string) ([]Rule, error) {
	var rules []Rule
	for _, spec := range written {
		preferred, fallbacks, _ := strings.Cut(spec, "=")
		rule := Rule{Preferred: strings.TrimSpace(preferred)}
		for fallback := range strings.SplitSeq(fallbacks, ",") {
			if fallback = strings.TrimSpace(fallback); !slices.Contains(rule.Fallbacks, fallback) {
				rule.Fallbacks = append(rule.Fallbacks, fallback)
			}
		}
		if rule.Preferred == "" || slices.Contains(rule.Fallbacks, "") || strings.Contains(rule.Preferred, ",") || strings.Contains(fallbacks, "=") {
			return nil, fmt.Errorf("%.200q is not PREFERRED=FALLBACK or PREFERRED=FALLBACK,FALLBACK, with the IDs of groups", spec)
		}
		if slices.ContainsFunc(rules, func(other Rule) bool { return other.Preferred == rule.Preferred }) {
			return nil, fmt.Errorf("the group %.200q is preferred twice; name all its fallbacks at once", rule.Preferred)
		}
		rules = append(rules, rule)
		if fallsBackOn(rules, rule.Preferred, rule.Preferred) {
			return nil, fmt.Errorf("%.200q makes the group %.200q its own fallback, so nodes would move for ever", spec, rule.Preferred)
		}
	}
	return rules, nil
}

// fallsBackOn reports whether a chain of rules leads from one group to another.
func fallsBackOn(rules []Rule, from, to string) bool {
	reached := []string{from}
	for i := 0; i < len(reached); i++ {
		for _, rule := range rules {
			if rule.Preferred != reached[i] {
				continue
			}
			if slices.Contains(rule.Fallbacks, to) {
				return true
			}
			reached = append(reached, slices.DeleteFunc(slices.Clone(rule.Fallbacks), func(id string) bool { return slices.Contains(reached, id) })...)
		}
	}
	return false
}
