package backend

import (
	"math"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/motley/motley/sdk"
)

// The SDK cannot import Kubernetes, so its own checks are held to Kubernetes' and the host's here.

func madeOf(pieces ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 5), func(parts []string) string { return strings.Join(parts, "") })
}

func TestTheSDKTakesTheLabelsThatKubernetesTakes(t *testing.T) {
	texts := madeOf("a", "Z", "7", "-", "_", ".", "/", " ", "é", "example.com/", strings.Repeat("a", 62), strings.Repeat("a.", 126))
	rapid.Check(t, func(t *rapid.T) {
		for _, text := range rapid.SliceOfN(texts, 50, 50).Draw(t, "texts") {
			if got, want := sdk.CheckLabel(text, "") == nil, len(validation.IsQualifiedName(text)) == 0; got != want {
				t.Fatalf("the key %q: got %v, want %v", text, got, want)
			}
			if got, want := sdk.CheckLabel("a", text) == nil, len(validation.IsValidLabelValue(text)) == 0; got != want {
				t.Fatalf("the value %q: got %v, want %v", text, got, want)
			}
		}
	})
}

func TestTheHostTakesEveryQuantityThatTheSDKTakes(t *testing.T) {
	texts := madeOf("0", "1", "25", "0000000000", ".", "-", "e", "E", "m", "k", "K", "M", "G", "i", "B")
	rapid.Check(t, func(t *rapid.T) {
		for _, text := range rapid.SliceOfN(texts, 50, 50).Draw(t, "texts") {
			got, err := sdk.ParseQuantity(text)
			// Kubernetes reads a unit without a digit as zero.
			hasNumber := strings.Trim(strings.TrimSuffix(text, strings.TrimLeft(text, "0123456789.")), ".") != ""
			if !plainQuantity.MatchString(text) || !hasNumber {
				if err == nil {
					t.Fatalf("the SDK takes %q", text)
				}
				continue
			}
			parsed, refusal := resource.ParseQuantity(text)
			if (err == nil) != (refusal == nil) {
				t.Fatalf("%q: the SDK says %v, and Kubernetes %v", text, err, refusal)
			}
			// Kubernetes rounds to a billionth, and caps at 63 bits.
			if want := parsed.AsApproximateFloat64(); got < 1<<62 && math.Abs(got-want) > 1e-9*(1+want) {
				t.Fatalf("%q: got %v, want %v", text, got, want)
			}
		}
	})
}
