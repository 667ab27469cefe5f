// Package manifest reads a plugin's manifest, and fills in what it refers to as far as its author may.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	goyaml "go.yaml.in/yaml/v2"
	"sigs.k8s.io/yaml"

	"github.com/motley/motley/host/internal/backend"
)

// Largest is the size limit of a manifest, and of each file or Secret key that it names.
const Largest = 4 << 20

// Manifest is a manifest as written. The zero value is that of a module without one.
type Manifest struct {
	Name        string                             `json:"name"`
	Module      string                             `json:"module"`
	Image       string                             `json:"image"`
	ImagePull   *imagePull                         `json:"imagePull"`
	Order       *int                               `json:"order"`
	Disabled    bool                               `json:"disabled"`
	When        *value                             `json:"when"`
	SHA256      string                             `json:"sha256"`
	GroupPrefix *string                            `json:"groupPrefix"`
	ListEvery   string                             `json:"listEvery"`
	PriceFactor *float64                           `json:"priceFactor"`
	Config      json.RawMessage                    `json:"config"`
	Limits      limits                             `json:"limits"`
	Overrides   map[string]backend.WrittenOverride `json:"overrides"`
	HTTP        []grant                            `json:"http"`

	ListRequestsPerHour int `json:"listRequestsPerHour"`
}

var validName = regexp.MustCompile(`^[a-z0-9]([a-z0-9._-]{0,61}[a-z0-9])?$`)

// CheckName refuses a name that could not be a label's value.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%.80q is not a plugin name: use up to 63 letters, digits, dots, hyphens and underscores, with a letter or digit at each end", name)
	}
	return nil
}

// Parse reads YAML or JSON, and refuses keys that it does not know.
func Parse(data []byte) (*Manifest, error) {
	if len(data) > Largest {
		return nil, fmt.Errorf("it is over the limit of %d MiB", Largest>>20)
	}
	// A failed or half-done write must not pass for a wish to drop every setting.
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("it is empty; write {} for the defaults")
	}
	if err := checkDocument(data); err != nil {
		return nil, err
	}
	m := &Manifest{}
	err := yaml.UnmarshalStrict(data, m)
	// The strict decoder takes a key that overrides a merged one for a duplicate.
	if duplicate := (*goyaml.TypeError)(nil); errors.As(err, &duplicate) && bytes.Contains(data, []byte(mergeKey)) {
		err = unmarshalMerged(data, m)
	}
	if err != nil {
		return nil, placeUnknownKey(data, placeOverride(data, plainError(err)))
	}
	if m.Overrides == nil && hasOverridesKey(data) {
		m.Overrides = map[string]backend.WrittenOverride{}
	}
	m.Name, m.Module = strings.ToLower(m.Name), strings.ToLower(m.Module)
	m.SHA256 = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(m.SHA256)), "sha256:")
	if err := m.checkImageKeys(); err != nil {
		return nil, err
	}
	return m, nil
}

// checkDocument refuses a second document, which would be ignored, and aliases that blow the first one up.
func checkDocument(data []byte) error {
	decoder := goyaml.NewDecoder(bytes.NewReader(data))
	for first := true; ; first = false {
		var document any
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case !first && document != nil:
			return errors.New("it has more than one YAML document; give each plugin a file of its own")
		case weight(document) > 2*Largest:
			return fmt.Errorf("its aliases expand past the limit of %d MiB", 2*Largest>>20)
		}
	}
}

func weight(document any) int {
	total := 1
	switch node := document.(type) {
	case string:
		total += len(node)
	case []any:
		for _, item := range node {
			total += weight(item)
		}
	case map[any]any:
		for key, item := range node {
			total += weight(key) + weight(item)
		}
	}
	return total
}

// plainError drops the library's account of its way from YAML through JSON.
func plainError(err error) error {
	if mistyped := (*json.UnmarshalTypeError)(nil); errors.As(err, &mistyped) {
		if mistyped.Field == "" {
			return errors.New("it is not a YAML mapping of keys to values")
		}
		if number, ok := strings.CutPrefix(mistyped.Value, "number "); ok {
			return fmt.Errorf("%s cannot be the number %.40s", mistyped.Field, number)
		}
		return fmt.Errorf("%s cannot be a %s", mistyped.Field, strings.Fields(mistyped.Value)[0])
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return errors.New(strings.NewReplacer("while decoding JSON: ", "", "json: unknown field", "unknown key").Replace(err.Error()))
}
