package sdk

import (
	"fmt"
	"strconv"
	"strings"
)

// Kubernetes' own packages for this syntax do not fit a ConfigMap. A test of the host holds these functions to them.

const (
	lowerCase    = "abcdefghijklmnopqrstuvwxyz0123456789"
	alphanumeric = lowerCase + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	labelRule    = "use up to 63 letters, digits and -_. with a letter or digit at each end"
)

// CheckLabel returns an error unless a Node can have this label. The same rules hold for a taint's key and value.
func CheckLabel(key, value string) error {
	switch {
	case !isLabelKey(key):
		return fmt.Errorf("%.80q is not a valid key: %s, after an optional prefix such as example.com/", key, labelRule)
	case !isLabelValue(value):
		return fmt.Errorf("%.80q is not a valid value: %s", value, labelRule)
	}
	return nil
}

// isWord reports whether text consists of letters, with any of inner between them.
func isWord(text, letters, inner string) bool {
	return strings.Trim(text, letters+inner) == "" && strings.Trim(text, inner) == text
}

func isLabelValue(text string) bool { return len(text) <= 63 && isWord(text, alphanumeric, "-_.") }

func isLabelKey(text string) bool {
	prefix, name, prefixed := strings.Cut(text, "/")
	if !prefixed {
		return text != "" && isLabelValue(text)
	}
	for _, part := range strings.Split(prefix, ".") {
		if part == "" || !isWord(part, lowerCase, "-") {
			return false
		}
	}
	return len(prefix) <= 253 && name != "" && isLabelValue(name)
}

// ParseQuantity reads a Kubernetes quantity that is not negative, such as 2, 500m or 4Gi.
func ParseQuantity(text string) (float64, error) {
	const longestNumber = 20
	suffix := strings.TrimLeft(text, "0123456789.")
	digits := strings.TrimSuffix(text, suffix)
	number, err := strconv.ParseFloat(digits, 64)
	unit := unitOf(suffix)
	if err != nil || unit == 0 || len(digits) > longestNumber {
		return 0, fmt.Errorf("%.40q is not a quantity such as 2, 500m or 4Gi", text)
	}
	return number * unit, nil
}

// unitOf is zero for what is no quantity's suffix.
func unitOf(suffix string) float64 {
	for _, unit := range []struct {
		suffix string
		size   float64
	}{
		{"n", 1e-9}, {"u", 1e-6}, {"m", 1e-3}, {"", 1}, {"k", 1e3}, {"M", 1e6}, {"G", 1e9}, {"T", 1e12}, {"P", 1e15}, {"E", 1e18},
		{"Ki", 1 << 10}, {"Mi", 1 << 20}, {"Gi", 1 << 30}, {"Ti", 1 << 40}, {"Pi", 1 << 50}, {"Ei", 1 << 60},
	} {
		if unit.suffix == suffix {
			return unit.size
		}
	}
	if letter := strings.TrimRight(suffix, "0123456789"); (letter != "e" && letter != "E") || len(suffix) > len("e99") {
		return 0
	}
	size, _ := strconv.ParseFloat("1"+suffix, 64) // It is zero for an e without digits.
	return size
}
