package manifest

import "errors"

// ErrOperatorOnly matches the refusal of a ConfigMap's manifest that names the host's environment, files, identity or loopback.
var ErrOperatorOnly = errors.New("only the operator may")

// operatorOnly marks an error without changing its text.
type operatorOnly struct{ error }

func (operatorOnly) Is(target error) bool { return target == ErrOperatorOnly }
