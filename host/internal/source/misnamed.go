package source

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
)

var disabledKey = regexp.MustCompile(`(?im)^[^#\n]*\bdisabled["']?[ \t]*:[ \t]*["']?(true|yes|on)\b`)

// disables names the plugin that a manifest says to turn off, if it names one.
func (f *manifestFile) disables() string {
	switch {
	case f == nil:
		return ""
	case f.err == nil && f.parsed.Disabled:
		return f.parsed.Name
	case f.err != nil && disabledKey.Match(f.Bytes()):
		return guessName(f.Bytes())
	}
	return ""
}

// withMisnamed lets a manifest that turns a plugin off do so under any file name or label, unless the
// same source has one under the right name. Otherwise the plugin would scale on a lower source's settings.
func (s stack) withMisnamed() stack {
	result := slices.Clone(s)
	for i, h := range s {
		for _, filedAs := range slices.Sorted(maps.Keys(h.deliveries)) {
			misnamed := h.deliveries[filedAs]
			name := misnamed.manifest.disables()
			exists := slices.ContainsFunc(s, func(h holdings) bool { return h.deliveries[name] != nil })
			named := *cmp.Or(result[i].deliveries[name], &delivery{})
			if name == "" || !exists || named.manifest != nil {
				continue
			}
			named.manifest, named.objects = misnamed.manifest, slices.Concat(named.objects, misnamed.objects)
			result[i].deliveries = maps.Clone(result[i].deliveries) // The source keeps its own for the next read.
			result[i].deliveries[name] = &named
		}
	}
	return result
}
