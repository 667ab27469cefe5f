package schema

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	mostSettings = 300
	// mostParts bounds the subschemas that describe one setting.
	mostParts = 32
)

// Setting is one line of a reference. Its texts are the plugin's own.
type Setting struct {
	// Key is a path such as groups[].name. NAME stands for any key.
	Key string
	// Takes says what values are valid, and Description what they mean.
	Takes, Description string
}

// Reference lists the settings, with those below a key after it. complete is false if there are too many.
func (s *Schema) Reference() (settings []Setting, complete bool) {
	var r reference
	r.addBelow("", parts(s.root), nil)
	return r[:min(len(r), mostSettings)], len(r) <= mostSettings
}

type reference []Setting

// addBelow adds the keys of a value. parents keeps it from following a schema that refers to itself.
func (r *reference) addBelow(path string, value, parents []*jsonschema.Schema) {
	if len(value) == 0 || slices.Contains(parents, value[0]) || strings.Count(path, ".")+strings.Count(path, "[") > deepest {
		return
	}
	parents = append(slices.Clip(parents), value[0])
	properties, required := map[string]*jsonschema.Schema{}, []string(nil)
	for _, part := range value {
		maps.Copy(properties, part.Properties)
		required = append(required, part.Required...)
	}
	prefix := strings.TrimPrefix(path+".", ".")
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		if len(*r) > mostSettings {
			return
		}
		own := parts(properties[key])
		*r = append(*r, describeSetting(prefix+key, own, slices.Contains(required, key)))
		r.addBelow(prefix+key, own, parents)
	}
	// A list of mappings and a mapping of them have no line of their own, so only one is followed, which bounds the work.
	if items := itemsOf(value); items != nil {
		r.addBelow(path+"[]", items, parents)
	} else {
		r.addBelow(prefix+"NAME", entriesOf(value), parents)
	}
}

// parts returns s, and the subschemas that say more about the same value.
func parts(s *jsonschema.Schema) []*jsonschema.Schema {
	all := []*jsonschema.Schema{s}
	for i := 0; i < len(all); i++ {
		for _, next := range slices.Concat([]*jsonschema.Schema{all[i].Ref}, all[i].AllOf, all[i].AnyOf, all[i].OneOf) {
			if next != nil && len(all) < mostParts && !slices.Contains(all, next) {
				all = append(all, next)
			}
		}
	}
	return all
}

func itemsOf(value []*jsonschema.Schema) []*jsonschema.Schema {
	for _, part := range value {
		if part.Items2020 != nil {
			return parts(part.Items2020)
		}
	}
	return nil
}

func entriesOf(value []*jsonschema.Schema) []*jsonschema.Schema {
	for _, part := range value {
		if entries, ok := part.AdditionalProperties.(*jsonschema.Schema); ok {
			return parts(entries)
		}
	}
	return nil
}

func describeSetting(key string, value []*jsonschema.Schema, required bool) Setting {
	setting, takes := Setting{Key: key}, cmp.Or(valid(value), "any value")
	if each := cmp.Or(valid(itemsOf(value)), valid(entriesOf(value))); each != "" && each != typeNames([]string{"object"}) {
		takes += ", each " + each
	}
	if required {
		takes += ", required"
	}
	for _, part := range value {
		setting.Description = cmp.Or(setting.Description, part.Description, part.Title)
	}
	if at := slices.IndexFunc(value, func(part *jsonschema.Schema) bool { return part.Default != nil }); at >= 0 {
		takes += ", by default " + literals(*value[at].Default)
	}
	setting.Takes = takes
	return setting
}

func valid(value []*jsonschema.Schema) string {
	var types, limits []string
	var choices []any
	for _, part := range value {
		if part.Types != nil {
			types = append(types, slices.DeleteFunc(part.Types.ToStrings(), func(name string) bool { return name == "null" })...)
		}
		if part.Enum != nil {
			choices = append(choices, part.Enum.Values...)
		}
		if part.Const != nil {
			choices = append(choices, *part.Const)
		}
		if part.Pattern != nil {
			limits = append(limits, "that matches "+part.Pattern.String())
		}
		if part.Minimum != nil {
			limits = append(limits, "from "+number(part.Minimum))
		}
		if part.Maximum != nil {
			limits = append(limits, "up to "+number(part.Maximum))
		}
	}
	if len(choices) > 0 {
		return "one of " + literals(choices...)
	}
	return strings.TrimSpace(typeNames(types) + " " + strings.Join(limits, " "))
}
