package module

import (
	"errors"
	"fmt"

	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/schema"
	"github.com/motley/motley/sdk/abi"
)

// ErrSchema marks a module whose description of its config cannot be used.
var ErrSchema = errors.New("the schema of its config is broken")

// SettingsError is the error of a module that described itself, and does not take its manifest. It matches ErrSettings.
type SettingsError struct {
	Description abi.Description
	cause       error
}

func (e *SettingsError) Error() string { return ErrSettings.Error() + ": " + e.cause.Error() }

func (e *SettingsError) Unwrap() []error { return []error{ErrSettings, e.cause} }

// checkManifest holds the config and the grants against the module's description.
func (m *Module) checkManifest(spec manifest.Spec) error {
	problems, err := m.validateConfig(spec.Settings)
	if err != nil {
		return fmt.Errorf("%w: %s", ErrSchema, m.sanitizer.clean(err.Error()))
	}
	var granted []string
	for _, grant := range spec.Grants {
		granted = append(granted, grant.Name)
	}
	problems = append(problems, schema.MissingGrants(m.Description.Grants, granted)...)
	if len(problems) == 0 {
		return nil
	}
	// A module can read its config while it describes itself, and so could quote it.
	for i, problem := range problems {
		problems[i] = m.sanitizer.clean(problem)
	}
	return &SettingsError{m.Description, problems}
}

func (m *Module) validateConfig(settings abi.Settings) (problems schema.Problems, err error) {
	if written := m.Description.Config; len(written) == 0 || string(written) == "null" {
		return nil, nil
	}
	compiled, err := schema.Compile(m.Description.Config)
	if err != nil {
		return nil, err
	}
	compiled.StandIn = m.host.StandIn
	err = compiled.Validate(settings.Config)
	switch {
	case errors.As(err, &problems):
		return problems, nil
	case errors.Is(err, schema.ErrTooCostly):
		// The plugin's configure still has its say.
		m.sanitizer.logger.Warn(err.Error())
		return nil, nil
	}
	return nil, err
}
