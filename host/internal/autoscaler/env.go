package autoscaler

import (
	"regexp"

	corev1 "k8s.io/api/core/v1"
)

// containerOnly matches the variables that tune one process, and say nothing of a cloud.
var containerOnly = regexp.MustCompile(`^(GOMEMLIMIT|GOMAXPROCS|GOGC|GODEBUG|MOTLEY_.*)$`)

// Shared returns the variables of a container that Motley needs too. Of two with one name, it keeps the later.
func Shared(c *corev1.Container) (variables []corev1.EnvVar) {
	final := map[string]int{}
	for i, v := range c.Env {
		final[v.Name] = i
	}
	for i, v := range c.Env {
		if final[v.Name] == i && !containerOnly.MatchString(v.Name) && (v.ValueFrom == nil || v.ValueFrom.ResourceFieldRef == nil) {
			variables = append(variables, v)
		}
	}
	return variables
}

// lookup is os.LookupEnv, or the like for a container.
type lookup func(name string) (value string, set bool)

type environment map[string]string

func (e environment) lookup(name string) (string, bool) {
	value, set := e[name]
	return value, set
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand replaces $(NAME) and $$ as the kubelet does.
func expand(text string, find lookup) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, set := find(match[2 : len(match)-1]); set {
			return value
		}
		return match
	})
}

// Expands reports whether the kubelet may change the text.
func Expands(text string) bool { return reference.MatchString(text) }

func (f Flags) expanded(find lookup) (flags Flags) {
	for _, flag := range f {
		flags = append(flags, Flag{flag.Name, expand(flag.Value, find)})
	}
	return flags
}
