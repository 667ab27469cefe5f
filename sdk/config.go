package sdk

import (
	"bytes"
	"encoding/json"
)

// DecodeConfig reads the manifest's config into the struct that config points to, as package json does.
// A key that the struct lacks is a Misconfigured error, so that a typo cannot pass for a default.
func DecodeConfig(settings Settings, config any) error {
	decoder := json.NewDecoder(bytes.NewReader(settings.Config))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(config); err != nil {
		return Errorf(Misconfigured, "config: %v", err)
	}
	return nil
}
