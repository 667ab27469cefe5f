package migrate

import (
	"fmt"
	"regexp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/text"
)

const (
	release = "motley"
	// literalsSecret gets the variables that the values must not show.
	literalsSecret = "motley-env"
)

// harmless matches the variables whose literal values may be printed. Any other may be a secret.
var harmless = regexp.MustCompile(`^(HCLOUD_(NETWORK|FIREWALL|SSH_KEY|IMAGE|PUBLIC_IPV[46]|SERVER_CREATION_TIMEOUT|CLUSTER_CONFIG_FILE)|` +
	`AWS_(DEFAULT_)?REGION|ARM_(RESOURCE_GROUP|VM_TYPE|CLOUD)|CAPI_(GROUP|VERSION)|KUBERNETES_SERVICE_(HOST|PORT)|MOTLEY_MEMORY_LIMIT)$`)

func mayBeSecret(v corev1.EnvVar) bool { return v.Value != "" && !harmless.MatchString(v.Name) }

func (m Migration) toChart() (Output, error) {
	d := m.Deployment
	values, hidden, err := m.chartValues()
	if err != nil {
		return Output{}, fmt.Errorf("the Deployment %s: %w; the patch has no such limit", d, err)
	}
	encoded, err := yaml.Marshal(values)
	if err != nil {
		return Output{}, err
	}
	selector, err := metav1.LabelSelectorAsSelector(d.Spec.Selector)
	if err != nil {
		return Output{}, err
	}
	notes := append(m.notes(), "The chart holds a copy of today's flags and variables, and the Secrets and ConfigMaps that it names stay with whatever wrote them.")
	if d.SetUp() != "" {
		notes = append(notes, fmt.Sprintf("The next run of %s starts the old Deployment again, and its changes to --nodes do not reach the chart. The patch avoids both.", d.SetUp()))
	}
	restart := m.kubectl("scale", m.object(), "--replicas", strconv.Itoa(int(values.Replicas)))
	wayBack := &script{}
	wayBack.step("The way back, also after later upgrades:")
	wayBack.suggest(m.command("helm", "uninstall", release) + " && " + restart)

	s := newScript(fmt.Sprintf("Replaces the Deployment %s with Motley's chart.", d), notes)
	m.refuseGuess(s)
	s.step("The chart's values.")
	s.run("values() {")
	s.runOn("cat", string(encoded))
	s.run("}")
	install := "values | " + m.command("helm", "upgrade", "--install", release, m.ChartPath, "--values", "-")
	s.step("Nothing changes unless Helm takes them.")
	s.run(install + " --dry-run=server >/dev/null")
	if len(hidden) > 0 {
		s.step("Variables that may be secrets go from the Deployment into a Secret, without being shown.")
		s.run(m.kubectl("get", m.object(), "--output", "go-template="+m.secretTemplate(hidden)) + " |\n  " + m.kubectl("apply", "--server-side", "--filename", "-"))
	}
	s.step("Two autoscalers must never run at once. The old one starts again if the chart cannot be installed.")
	s.run("trap " + text.ShellWords(restart) + " EXIT")
	s.run(m.kubectl("scale", m.object(), "--replicas", "0"))
	s.run(m.kubectl("wait", "pods", "--selector", selector.String(), "--for", "delete", "--timeout", "5m"))
	s.run(m.kubectl("delete", "configmap", source.AutoscalerConfigMap, "--ignore-not-found"))
	s.run(install)
	s.run("trap - EXIT")
	s.WriteString(wayBack.String())

	alone := &script{}
	if len(hidden) > 0 {
		alone.comment("These values need the Secret " + literalsSecret + ", which the script without `-o yaml` makes.")
	}
	return Output{Script: s.String(), YAML: alone.String() + string(encoded) + wayBack.String(), Notes: notes}, nil
}

// secretTemplate has kubectl write a Secret from literals of the Deployment.
func (m Migration) secretTemplate(hidden []literal) string {
	template := "apiVersion: v1\nkind: Secret\nmetadata: {name: " + literalsSecret + "}\nstringData:\n"
	for _, l := range hidden {
		template += fmt.Sprintf("  %q: {{range .spec.template.spec.%s}}{{if eq .name %q}}{{$value := \"\"}}", l.name, l.list, l.container) +
			fmt.Sprintf("{{range .env}}{{if eq .name %q}}{{$value = .value}}{{end}}{{end}}{{printf \"%%q\" $value}}{{end}}{{end}}\n", l.name)
	}
	return template
}

// literal is where a variable stands in the Deployment.
type literal struct{ list, container, name string }
