package sdk

import (
	"encoding"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
)

// SchemaOf describes the struct that [DecodeConfig] fills, for [Info].Config.
// A field that is not zero in config is shown as that setting's default. These tags add to a field:
//
//	doc:"The region of new machines."
//	required:"true"
//	enum:"north,south"
//	pattern:"^[a-z]+$"
//	minimum:"1" maximum:"8"
//
// A config that breaks the schema is refused as a whole. So leave a tag out where a
// wrong value should cost only one group, and report that value in the listing.
//
// A type that decodes itself may hold anything, unless it is a [SchemaProvider].
func SchemaOf(config any) json.RawMessage {
	root := schemaOf(reflect.ValueOf(config), map[reflect.Type]bool{})
	root["x-ignoreCase"] = true // As package json does.
	encoded, err := json.Marshal(root)
	if err != nil {
		panic("sdk.SchemaOf: " + err.Error())
	}
	return encoded
}

// SchemaProvider is a type of setting that gives its own JSON Schema to [SchemaOf].
type SchemaProvider interface {
	// JSONSchema returns a JSON object, such as {"type": ["string", "number"]}.
	JSONSchema() string
}

// keywords is open, because a SchemaProvider may use any keyword.
type keywords map[string]any

// schemaOf lets a type that is among its own parents hold anything.
func schemaOf(v reflect.Value, parents map[reflect.Type]bool) keywords {
	t := v.Type()
	if parents[t] {
		return keywords{}
	}
	parents[t] = true
	defer delete(parents, t)

	switch own := reflect.New(t).Interface().(type) {
	case SchemaProvider:
		var given keywords
		if err := json.Unmarshal([]byte(own.JSONSchema()), &given); err != nil {
			panic("sdk.SchemaOf: the JSONSchema of " + t.String() + ": " + err.Error())
		}
		return given
	case json.Unmarshaler:
		return keywords{}
	case encoding.TextUnmarshaler:
		return keywords{"type": "string"}
	case *json.Number:
		return keywords{"type": []string{"number", "string"}}
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return schemaOf(pointedTo(v), parents)
	case kind == reflect.Struct:
		return objectSchema(v, parents)
	case kind == reflect.Map:
		return keywords{"type": "object", "additionalProperties": schemaOf(reflect.Zero(t.Elem()), parents)}
	case kind == reflect.String, kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return keywords{"type": "string"}
	case kind == reflect.Slice, kind == reflect.Array:
		return keywords{"type": "array", "items": schemaOf(reflect.Zero(t.Elem()), parents)}
	case kind == reflect.Bool:
		return keywords{"type": "boolean"}
	case v.CanInt():
		return keywords{"type": "integer"}
	case v.CanUint():
		return keywords{"type": "integer", "minimum": 0}
	case v.CanFloat():
		return keywords{"type": "number"}
	}
	return keywords{}
}

func pointedTo(v reflect.Value) reflect.Value {
	switch {
	case v.Kind() != reflect.Pointer:
		return v
	case v.IsNil():
		return reflect.Zero(v.Type().Elem())
	}
	return v.Elem()
}

// objectSchema takes in the fields of embedded structs level by level, since an outer field hides an inner one.
func objectSchema(outer reflect.Value, parents map[reflect.Type]bool) keywords {
	properties, required := keywords{}, []string{}
	taken, queued := map[string]bool{}, map[reflect.Type]bool{}
	for queue := []reflect.Value{outer}; len(queue) > 0; queue = queue[1:] {
		for i := range queue[0].NumField() {
			field, value := queue[0].Type().Field(i), queue[0].Field(i)
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if inner := pointedTo(value); field.Anonymous && key == "" && inner.Kind() == reflect.Struct {
				if !queued[inner.Type()] {
					queued[inner.Type()], queue = true, append(queue, inner)
				}
				continue
			}
			if key == "" {
				key = keyOf(field.Name)
			}
			if !field.IsExported() || field.Tag.Get("json") == "-" || taken[strings.ToLower(key)] {
				continue
			}
			taken[strings.ToLower(key)], properties[key] = true, fieldSchema(field.Tag, value, parents)
			if field.Tag.Get("required") == "true" {
				required = append(required, key)
			}
		}
	}
	return keywords{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

// keyOf spells a field's name as Kubernetes would: minSize, cpu, sshKeys, urls.
func keyOf(name string) string {
	capitals := len(name) - len(strings.TrimLeft(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
	if rest := name[capitals:]; capitals > 1 && len(rest) > 1 && rest[0] >= 'a' && rest[1] >= 'a' {
		capitals-- // The last one begins the next word.
	}
	return strings.ToLower(name[:capitals]) + name[capitals:]
}

func fieldSchema(tag reflect.StructTag, value reflect.Value, parents map[reflect.Type]bool) keywords {
	schema := schemaOf(value, parents)
	if strings.Contains(tag.Get("json"), ",string") {
		schema = keywords{"type": "string"}
	}
	if doc := tag.Get("doc"); doc != "" {
		schema["description"] = doc
	}
	if !value.IsZero() && value.CanInterface() && schema["properties"] == nil {
		schema["default"] = value.Interface()
	}
	// The other tags are about each item of a list.
	each := schema
	if items, ok := schema["items"].(keywords); ok {
		each = items
	}
	if pattern := tag.Get("pattern"); pattern != "" {
		each["pattern"] = pattern
	}
	for _, bound := range []string{"minimum", "maximum"} {
		if number := tag.Get(bound); number != "" {
			each[bound] = json.Number(number)
		}
	}
	if list := tag.Get("enum"); list != "" {
		var choices []any
		for choice := range strings.SplitSeq(list, ",") {
			choice = strings.TrimSpace(choice)
			if _, err := strconv.ParseFloat(choice, 64); err == nil && each["type"] != "string" {
				choices = append(choices, json.Number(choice))
			} else {
				choices = append(choices, choice)
			}
		}
		each["enum"] = choices
	}
	return schema
}
