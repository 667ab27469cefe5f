package skim

import (
	"encoding/json"
	"reflect"
	"testing"
)

// tree rebuilds through this package what encoding/json would decode.
func tree(v Value) any {
	switch {
	case v.IsObject():
		object := map[string]any{}
		v.Each(func(key string, value Value) { object[key] = tree(value) })
		return object
	case v.IsArray():
		array := []any{}
		for _, item := range v.Items() {
			array = append(array, tree(item))
		}
		return array
	case v.IsString():
		return v.Text()
	case v.IsNull():
		return nil
	case v == "true" || v == "false":
		return v == "true"
	}
	return v.Float()
}

const sample = "{\r\n\t" + `"a": [1, -2.5e3, {"b": "}]\"\\", "\u00e9\/": null}, [], {}], "long": {"quoted \\\" [": ["{{{{{{{{{{{{", true]}, "c" : false }`

func FuzzAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		sample, sample[:40], `""`, ` 7 `, `[[[[[[[[[[]]]]]]]]]]`, `{"a":}`, `"\`, `{"a" 1}`, `[,]`,
		`{"1234567":1234567,"12345678":12345678,"123456789012345":"1234567\"9","1234567890123456":1234567890123456 ,"12345678\u0041":0,"":"12345678901234567"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = string([]rune(text)) // Unlike this package, encoding/json replaces bytes that are not UTF-8.
		got := tree(NewCursor(text).Value())
		var want any
		if json.Unmarshal([]byte(text), &want) == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("%q reads as %#v, want %#v", text, got, want)
		}
	})
}

func TestEveryTruncationIsBroken(t *testing.T) {
	for length := range len(sample) + 1 {
		c := NewCursor(sample[:length])
		if c.Object(func(string) {}); c.Broken() != (length < len(sample)) {
			t.Errorf("%q: broken = %t", sample[:length], c.Broken())
		}
	}
}

func TestGet(t *testing.T) {
	v := Value(`{"x": {"id": 1}, "a": {"id": 9007199254740993, "list": ["0.5", 2]}}`)
	if id, first, absent := v.Get("a", "id").Int(), v.Get("a", "list").First().Float(), v.Get("a", "id", "deeper"); id != 9007199254740993 || first != 0.5 || absent != "" {
		t.Errorf("got %d, %v and %q", id, first, absent)
	}
}
