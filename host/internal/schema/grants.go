package schema

import (
	"slices"
	"strings"

	"github.com/motley/motley/host/internal/text"
	"github.com/motley/motley/sdk/abi"
)

// MissingGrants names each grant that a plugin cannot do without, and that is not among the manifest's.
func MissingGrants(needed []abi.Grant, granted []string) (problems Problems) {
	granted = slices.DeleteFunc(slices.Clone(granted), func(name string) bool { return name == "" })
	for _, need := range needed {
		name := strings.ToLower(text.Line(need.Name, longestKey))
		if need.Optional || slices.Contains(granted, name) || len(problems) == mostProblems {
			continue
		}
		problem := "http: the plugin needs a grant named " + name
		if len(need.Methods) > 0 {
			problem += ", for " + strings.Join(need.Methods, ", ")
		}
		if need.Description != "" {
			problem += " (" + strings.TrimSuffix(need.Description, ".") + ")"
		}
		if len(granted) > 0 {
			problem += ", and the manifest has only " + strings.Join(slices.Compact(granted), ", ")
		}
		problems = append(problems, text.Line(problem, longestProblem))
	}
	return problems
}
