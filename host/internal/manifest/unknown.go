package manifest

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/motley/motley/host/internal/text"
)

// placeUnknownKey says where a key is that the decoder has refused, which the decoder does not. Any other error stays as it is.
func placeUnknownKey(data []byte, err error) error {
	var tree any
	if !strings.HasPrefix(err.Error(), "unknown key") || yaml.Unmarshal(data, &tree) != nil {
		return err
	}
	if placed := unknownKey("", tree, reflect.TypeFor[Manifest]()); placed != nil {
		return placed
	}
	return err
}

// unknownKey finds the first key in tree that t has no field for.
func unknownKey(where string, tree any, t reflect.Type) error {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if list, ok := tree.([]any); ok && t.Kind() == reflect.Slice {
		for i, item := range list {
			if err := unknownKey(fmt.Sprintf("%s[%d]", where, i), item, t.Elem()); err != nil {
				return err
			}
		}
	}
	object, _ := tree.(map[string]any)
	if t.Kind() != reflect.Map && t.Kind() != reflect.Struct {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		inner, valid := typeOfKey(t, key)
		if inner == nil && where == "" {
			return fmt.Errorf("unknown key %.80q%s", key, text.SuggestKey(key, valid))
		}
		if inner == nil {
			return fmt.Errorf("%s: unknown key %.80q%s", where, key, text.SuggestKey(key, valid))
		}
		if err := unknownKey(strings.TrimPrefix(where+"."+text.Line(key, 80), "."), object[key], inner); err != nil {
			return err
		}
	}
	return nil
}

// typeOfKey returns what a map or struct holds under a key, or else the keys that it has.
func typeOfKey(t reflect.Type, key string) (_ reflect.Type, valid []string) {
	if t.Kind() == reflect.Map {
		return t.Elem(), nil
	}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" && strings.EqualFold(name, key) {
			return field.Type, nil
		}
		if name != "" {
			valid = append(valid, name)
		}
	}
	return nil, valid
}
