package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/motley/motley/plugins/hetzner/internal/skim"
)

// The syntax of labels, quantities and IP ranges, whose own packages are too big for a module.

const (
	labelValueRule = "use up to 63 letters, digits and -_. with a letter or digit at each end"
	alphanumeric   = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
)

func isWord(text, inner string) bool {
	return strings.Trim(text, alphanumeric+inner) == "" && strings.Trim(text, inner) == text
}

func isLabelValue(text string) bool { return len(text) <= 63 && isWord(text, "-_.") }

func isLabelKey(text string) bool {
	if prefix, name, found := strings.Cut(text, "/"); found {
		if prefix == "" || len(prefix) > 253 || !isWord(prefix, "-.") || prefix != strings.ToLower(prefix) {
			return false
		}
		text = name
	}
	return text != "" && isLabelValue(text)
}

func invalidLabels(labels map[string]string) []string {
	return slices.DeleteFunc(sortedKeys(labels), func(key string) bool { return isLabelKey(key) && isLabelValue(labels[key]) })
}

func sortedKeys(labels map[string]string) (keys []string) {
	for key := range labels {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

var quantityUnits = map[string]float64{
	"m": 1e-3, "": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40,
}

func quantity(d decoder, target *float64) visitor {
	return func(path string, value skim.Value) {
		text := strings.TrimSpace(value.Text())
		unit := strings.TrimLeft(text, "0123456789.")
		number, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
		if err != nil || quantityUnits[unit] == 0 {
			d.wrong.addf("%s must be a quantity such as 300m or 600Mi", path)
			return
		}
		*target = number * quantityUnits[unit]
	}
}

// maskRange clears the host bits of an IPv4 range.
func maskRange(text string) (masked string, ok bool) {
	address, length, _ := strings.Cut(text, "/")
	bits, err := strconv.ParseUint(length, 10, 8)
	if err != nil || bits > 32 || strings.Count(address, ".") != 3 {
		return "", false
	}
	var ip uint64
	for _, part := range strings.Split(address, ".") {
		octet, err := strconv.ParseUint(part, 10, 8)
		if err != nil {
			return "", false
		}
		ip = ip<<8 | octet
	}
	ip &^= 1<<(32-bits) - 1
	return fmt.Sprintf("%d.%d.%d.%d/%d", ip>>24, byte(ip>>16), byte(ip>>8), byte(ip), bits), true
}
