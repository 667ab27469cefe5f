package liarsim

import (
	"encoding/json"
	"fmt"
)

// Revision is the config of the plugin, which has one group, "workers". Without any of its bugs it is correct.
type Revision struct {
	// Version shows in status which revision serves.
	Version string `json:"version"`
	MinSize int    `json:"minSize"`
	MaxSize int    `json:"maxSize"`
	// Finish gives the plugin that export.
	Finish bool `json:"finish,omitempty"`

	// Respell has it spell provider IDs liarcloud://, which no kubelet does.
	Respell bool `json:"respell,omitempty"`
	// ForgetFilter has it list every machine of the cloud as the group's.
	ForgetFilter bool `json:"forgetFilter,omitempty"`
	// ForgetLabel has it create machines without the label that it lists by.
	ForgetLabel bool `json:"forgetLabel,omitempty"`
}

// Manifest returns the plugin's manifest for a Cloud that is served at url.
func (r Revision) Manifest(url string) []byte {
	config, _ := json.Marshal(r) // Strings, numbers and booleans always encode.
	return fmt.Appendf(nil, "listEvery: 1s\nconfig: %s\nhttp: [{name: api, url: %q, methods: [GET, POST, DELETE]}]\n", config, url)
}
