package backend

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/abi"
)

// mostDropped keeps one broken template from filling status.
const mostDropped = 20

// Dropped says, for each entry of a group that was left out, where it stood and why.
type Dropped []string

func (d *Dropped) add(where, format string, args ...any) {
	if len(*d) < mostDropped {
		*d = append(*d, fmt.Sprintf("%.120s is left out: %s", where, fmt.Sprintf(format, args...)))
	}
}

// Details is the part of a group in which a bad entry costs only itself, before its entries are decoded.
type Details struct {
	Template *struct {
		Capacity    json.RawMessage `json:"capacity"`
		Allocatable json.RawMessage `json:"allocatable"`
		Labels      json.RawMessage `json:"labels"`
		Taints      json.RawMessage `json:"taints"`
	} `json:"template"`
	Options     json.RawMessage `json:"options"`
	HourlyPrice json.RawMessage `json:"hourlyPrice"`
}

// Decode sets g's template, options and price from the entries that have the right type.
func (d Details) Decode(g *abi.Group) (dropped Dropped) {
	if t := d.Template; t != nil {
		g.Template = &abi.Template{
			Capacity:    decodeMap[json.Number](t.Capacity, "template.capacity", "a quantity", &dropped),
			Allocatable: decodeMap[json.Number](t.Allocatable, "template.allocatable", "a quantity", &dropped),
			// YAML has turned yes into true and 1.10 into 1.1 by now, so only text is what its author wrote.
			Labels: decodeMap[string](t.Labels, "template.labels", "text; put it in quotes", &dropped),
			Taints: decodeTaints(t.Taints, &dropped),
		}
	}
	options := entriesOf(d.Options, "options", &dropped)
	for _, name := range slices.Sorted(maps.Keys(options)) {
		value := string(options[name])
		_ = json.Unmarshal(options[name], &value) // A number or a boolean stays as it is written.
		if err := g.SetOption(name, value); err != nil && value != "null" {
			dropped.add("options."+name, "%.200v", err)
		}
	}
	if d.HourlyPrice != nil {
		var price json.Number
		err := json.Unmarshal(d.HourlyPrice, &price)
		if err == nil && price != "" {
			g.HourlyPrice, err = strconv.ParseFloat(price.String(), 64)
		}
		if err != nil {
			g.HourlyPrice = 0
			dropped.add("hourlyPrice", "%.40s is not a number", d.HourlyPrice)
		}
	}
	return dropped
}

func entriesOf(mapping json.RawMessage, where string, dropped *Dropped) (entries map[string]json.RawMessage) {
	if mapping != nil && json.Unmarshal(mapping, &entries) != nil {
		dropped.add(where, "it is not a mapping of names to values")
	}
	return entries
}

// decodeMap takes each value that is text, or a T.
func decodeMap[T ~string](mapping json.RawMessage, where, expected string, dropped *Dropped) map[string]string {
	written := entriesOf(mapping, where, dropped)
	decoded := make(map[string]string, len(written))
	for _, key := range slices.Sorted(maps.Keys(written)) {
		var text string
		var other T
		switch {
		case json.Unmarshal(written[key], &text) == nil:
			decoded[key] = text
		case json.Unmarshal(written[key], &other) == nil:
			decoded[key] = string(other)
		default:
			dropped.add(where+"."+key, "%.40s is not %s", written[key], expected)
		}
	}
	return decoded
}

// decodeTaints takes objects, and text in kubectl's form. One alone needs no list.
func decodeTaints(list json.RawMessage, dropped *Dropped) (taints []abi.Taint) {
	var written []json.RawMessage
	if list != nil && json.Unmarshal(list, &written) != nil {
		written = []json.RawMessage{list}
	}
	for i, entry := range written {
		var taint abi.Taint
		var text string
		err := json.Unmarshal(entry, &text)
		if err == nil {
			taint, err = sdk.ParseTaint(text)
		} else {
			err = json.Unmarshal(entry, &taint)
		}
		if err != nil {
			dropped.add(fmt.Sprintf("template.taints[%d]", i), "%.80s is neither KEY=VALUE:EFFECT nor a key, a value and an effect in text", entry)
			continue
		}
		taints = append(taints, taint)
	}
	return taints
}
