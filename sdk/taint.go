package sdk

import (
	"fmt"
	"strings"
)

// ParseTaint reads kubectl's form, KEY=VALUE:EFFECT or KEY:EFFECT.
func ParseTaint(text string) (Taint, error) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	key = strings.TrimSpace(key)
	if effect, known := taintEffect(effect); known && key != "" {
		return Taint{Key: key, Value: strings.TrimSpace(value), Effect: effect}, nil
	}
	return Taint{}, fmt.Errorf("%q is not KEY=VALUE:EFFECT with NoSchedule, PreferNoSchedule or NoExecute", text)
}

// taintEffect spells an effect as Kubernetes does.
func taintEffect(text string) (effect string, known bool) {
	for _, effect := range []string{"NoSchedule", "PreferNoSchedule", "NoExecute"} {
		if strings.EqualFold(strings.TrimSpace(text), effect) {
			return effect, true
		}
	}
	return "", false
}
