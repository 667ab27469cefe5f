package plan

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/motley/motley/host/internal/autoscaler"
	"github.com/motley/motley/host/internal/diagnose"
)

// cloud sorts the variables of one whose pods may have an identity that cannot be borrowed.
type cloud struct {
	provider string
	// all matches its variables, and settings those that only the pod may decide.
	all, settings *regexp.Regexp
	// login matches those that say who calls, and keys those of them that work outside the pod.
	login, keys *regexp.Regexp
	// podOnly matches those that ask for the pod's own identity.
	podOnly *regexp.Regexp
	fix     string
}

var aws = cloud{
	provider: autoscaler.AWS,
	all:      regexp.MustCompile(`^AWS_`),
	settings: regexp.MustCompile(`^$`), // A pod can learn even its region from the machine that it runs on.
	login:    regexp.MustCompile(`^AWS_(ACCESS_KEY|SECRET_|SESSION_TOKEN|(DEFAULT_)?PROFILE|ROLE_|WEB_IDENTITY_|CONTAINER_|CONFIG_FILE|SHARED_CREDENTIALS_FILE)`),
	keys:     regexp.MustCompile(`^AWS_(ACCESS_KEY_ID|SHARED_CREDENTIALS_FILE)$`),
	podOnly:  regexp.MustCompile(`^AWS_(ROLE_ARN|WEB_IDENTITY_|CONTAINER_)`),
}

var azure = cloud{
	provider: autoscaler.Azure,
	all:      regexp.MustCompile(`^(ARM|AZURE)_`),
	settings: regexp.MustCompile(`^(ARM|AZURE)_(SUBSCRIPTION_ID|RESOURCE_GROUP|CLOUD|ENABLE_.*)$`),
	login:    regexp.MustCompile(`^(ARM|AZURE)_(TENANT_ID|CLIENT_|FEDERATED_|USE)`),
	keys:     regexp.MustCompile(`^(ARM|AZURE)_CLIENT_(SECRET|CERT_PATH|CERTIFICATE_PATH)$`),
	podOnly:  regexp.MustCompile(`^(ARM|AZURE)_(CLIENT_ID|FEDERATED_|USE)`),
	fix:      "Motley does not use the Azure CLI's login. Set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET in this shell.",
}

var clouds = []cloud{aws, azure}

// environment returns the pod's variables, with only as much of this shell's as the plan needs. Any more would make it differ from the pod.
// addsGroups is set if the command line brings groups or plugins, which may be another cloud's and need the shell's settings.
func (s *Source) environment(pod map[string]string, addsGroups bool) (getenv func(string) string, _ error) {
	shell := map[string]string{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		shell[name] = value
	}
	maps.DeleteFunc(shell, func(name, _ string) bool {
		return strings.HasPrefix(name, "HCLOUD_") || strings.HasPrefix(name, "CAPI_") || (!addsGroups && !s.borrows(name, pod))
	})
	for _, c := range clouds {
		if s.uses(c, pod) {
			s.chooseLogin(c, pod, shell)
		}
	}
	if pod["AWS_DEFAULT_REGION"] != "" {
		delete(shell, "AWS_REGION") // It would win.
	}
	maps.Copy(shell, pod)
	getenv = func(name string) string { return shell[name] }
	if !s.uses(aws, pod) {
		return getenv, nil // A kubeconfig's login command may need the shell's.
	}
	return getenv, exportAWS(shell)
}

// borrows reports whether a variable of this shell is about this process, or about a cloud that the pod uses.
func (s *Source) borrows(name string, pod map[string]string) bool {
	return strings.HasPrefix(name, "MOTLEY_") ||
		slices.ContainsFunc(clouds, func(c cloud) bool { return c.all.MatchString(name) && s.uses(c, pod) })
}

func (s *Source) uses(c cloud, pod map[string]string) bool {
	if s.Deployment.Flags().InTree() == c.provider || setsAny(pod, c.all) {
		return true
	}
	// AWS needs no variable, so only a sidecar's groups may tell of it.
	sidecar := s.Deployment.Sidecar()
	return c.provider == autoscaler.AWS && sidecar != nil && !setsAny(pod, azure.all) && slices.ContainsFunc(autoscaler.FlagsOf(sidecar), func(f autoscaler.Flag) bool {
		return awsGroup.MatchString(f.Value)
	})
}

var awsGroup = regexp.MustCompile(`(?i)^(asg:|aws:|\d+:\d+:[^:]+$)`)

// chooseLogin takes the login whole from the pod or from the shell, since a mixture is nobody's.
func (s *Source) chooseLogin(c cloud, pod, shell map[string]string) {
	drop(shell, c.settings)
	if setsAny(pod, c.keys) {
		drop(shell, c.login)
		return
	}
	drop(pod, c.podOnly)
	s.problems = append(s.problems, diagnose.Problem{
		Severity: diagnose.Notice, Cause: "the pod has a cloud identity and no keys, so this plan uses the login that it finds on this machine, whose rights may differ", Fix: c.fix,
	})
}

func setsAny(env map[string]string, names *regexp.Regexp) bool {
	for name, value := range env {
		if value != "" && names.MatchString(name) {
			return true
		}
	}
	return false
}

func drop(env map[string]string, names *regexp.Regexp) {
	maps.DeleteFunc(env, func(name, _ string) bool { return names.MatchString(name) })
}

// exportAWS is for AWS's SDK, which reads the process's environment itself.
func exportAWS(env map[string]string) (failures error) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") && env[name] == "" {
			failures = errors.Join(failures, os.Unsetenv(name))
		}
	}
	for name, value := range env {
		if !strings.HasPrefix(name, "AWS_") {
			continue
		}
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return failures
}
