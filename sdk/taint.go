package sdk

import (
	"fmt"
	"strings"
)

// ParseTaint reads kubectl's form, KEY=VALUE:EFFECT or KEY:EFFECT.
func ParseTaint(text string) (Taint, error) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	for _, known := range []string{"NoSchedule", "PreferNoSchedule", "NoExecute"} {
		key = strings.TrimSpace(key)
		if key != "" && strings.EqualFold(strings.TrimSpace(effect), known) {
			return Taint{Key: key, Value: strings.TrimSpace(value), Effect: known}, nil
		}
	}
	return Taint{}, fmt.Errorf("%q is not KEY=VALUE:EFFECT with NoSchedule, PreferNoSchedule or NoExecute", text)
}
