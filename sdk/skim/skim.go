// Package skim picks a few values out of a large JSON text.
//
// A cloud describes a machine in many fields, of which a listing needs a few. Inside the
// sandbox encoding/json is slow over a thousand machines; gjson reads nested text once for each
// level, and makes the module outgrow a ConfigMap. A Cursor passes over the text once,
// and checks only that what it skips is balanced.
package skim

import (
	"encoding/json"
	"strconv"
	"strings"
)

// Value is the text of one JSON value. It is empty for one that is absent.
type Value string

// IsNull is true for an absent value too.
func (v Value) IsNull() bool { return v == "" || v == "null" }

// IsObject reports whether v is an object.
func (v Value) IsObject() bool { return v != "" && v[0] == '{' }

// IsArray reports whether v is an array.
func (v Value) IsArray() bool { return v != "" && v[0] == '[' }

// IsString reports whether v is a string.
func (v Value) IsString() bool { return len(v) > 1 && v[0] == '"' }

// Text returns a string's content, nothing for null, and any other value as it is written.
func (v Value) Text() string {
	switch {
	case v.IsNull():
		return ""
	case !v.IsString():
		return string(v)
	case strings.IndexByte(string(v), '\\') < 0:
		return string(v[1 : len(v)-1])
	}
	var text string
	_ = json.Unmarshal([]byte(v), &text) // A bad escape reads as nothing.
	return text
}

// Int is zero for anything but a whole number, which may be in a string.
func (v Value) Int() int64 {
	number, _ := strconv.ParseInt(v.Text(), 10, 64)
	return number
}

// Float is zero for anything but a number, which may be in a string.
func (v Value) Float() float64 {
	number, _ := strconv.ParseFloat(v.Text(), 64)
	return number
}

// Get descends through objects by key.
func (v Value) Get(keys ...string) Value {
	for _, want := range keys {
		c, found := NewCursor(string(v)), Value("")
		c.Object(func(key string) {
			if key == want {
				found = c.Value()
				c.stop()
			}
		})
		v = found
	}
	return v
}

// Each visits the entries of an object.
func (v Value) Each(visit func(key string, value Value)) {
	c := NewCursor(string(v))
	c.Object(func(key string) { visit(key, c.Value()) })
}

// Items returns the items of an array.
func (v Value) Items() (items []Value) {
	c := NewCursor(string(v))
	c.Array(func() { items = append(items, c.Value()) })
	return items
}

// First returns the first item of an array.
func (v Value) First() Value { return append(v.Items(), "")[0] }
