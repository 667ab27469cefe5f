// Package migrate writes what moves a Cluster Autoscaler (CA) Deployment to Motley, and back. It reads no Secret, and changes nothing.
package migrate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/motley/motley/host/internal/autoscaler"
)

// Target is the way in which Motley is installed.
type Target string

// The targets.
const (
	// Patch adds Motley to the Deployment.
	Patch Target = "patch"
	// OfficialChart adds it through the values of CA's own chart.
	OfficialChart Target = "official-chart"
	// Chart replaces the Deployment with Motley's chart.
	Chart Target = "chart"
)

// Migration is a Deployment, and what is to become of it.
type Migration struct {
	Deployment autoscaler.Deployment
	// Neighbours are the other Deployments of CA in its namespace.
	Neighbours []autoscaler.Deployment
	// Image is empty for the default.
	Image string
	// Version is this program's, and Registry has its image if it is from a published release.
	Version, Registry string

	ClusterName string
	// Unset names variables that Motley is to do without.
	Unset []string
	// ChartPath is Motley's chart as Helm takes it.
	ChartPath string
	// Kubeconfig and Context are repeated in the commands.
	Kubeconfig, Context string
}

// Output is a migration in the forms in which it is printed.
type Output struct {
	// Script is a shell script that carries it out. It is empty for OfficialChart, whose values join the operator's own.
	Script string
	// YAML is only the patch or the values, with the way back in comments.
	YAML string
	// Notes are for the operator to read first.
	Notes []string
}

// To returns the migration to a target.
func (m Migration) To(target Target) (Output, error) {
	if err := m.check(); err != nil {
		return Output{}, err
	}
	switch target {
	case Patch:
		return m.toPatch()
	case OfficialChart:
		return m.toOfficialChart()
	case Chart:
		return m.toChart()
	}
	return Output{}, fmt.Errorf("--to is %s, %s or %s, not %q", Patch, OfficialChart, Chart, target)
}

func (m Migration) check() error {
	d := m.Deployment
	if err := d.Check(); err != nil {
		return err
	}
	if d.Flags().InTree() == "" {
		return fmt.Errorf("the Deployment %s runs Motley and names no in-tree provider, so there is nothing to migrate", d)
	}
	for _, other := range m.Neighbours {
		if other.Sidecar() != nil && !other.Stopped() {
			return fmt.Errorf("the Deployment %s runs Motley already, and two in one namespace would share a ledger", other)
		}
	}
	if d.Flags().InTree() == autoscaler.Azure && d.Sidecar() == nil && !maySet(d.Autoscaler(), "ARM_RESOURCE_GROUP") {
		return fmt.Errorf("the Deployment %s has no ARM_RESOURCE_GROUP, and Motley does not read azure.json; give it the ARM_* variables first, which the in-tree provider takes too", d)
	}
	if sidecar := d.Sidecar(); sidecar != nil && m.Image == "" && autoscaler.FlagsOf(sidecar).Last(autoscaler.FollowFlag) == "" {
		return fmt.Errorf("the Motley in the Deployment %s runs without --follow, so its image %q may be the first release, which could not start after the migration; name this version's image with --image", d, sidecar.Image)
	}
	if strings.ContainsAny(m.Image, " \t\r\n") {
		return fmt.Errorf("--image %q has white space in it", m.Image)
	}
	if faults := validation.IsValidLabelValue(m.ClusterName); len(faults) > 0 {
		return fmt.Errorf("--cluster-name %q becomes a label on machines: %s", m.ClusterName, strings.Join(faults, "; "))
	}
	for _, name := range m.Unset {
		if !isVariableName(name) {
			// What follows an equals sign may be a secret.
			return errors.New("--unset-env takes the name of a variable, such as HCLOUD_FIREWALL")
		}
	}
	return nil
}

func maySet(c *corev1.Container, variable string) bool {
	return len(c.EnvFrom) > 0 || slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == variable })
}

func isVariableName(name string) bool { return len(validation.IsEnvVarName(name)) == 0 }

// notes returns what holds for every target.
func (m Migration) notes() (notes []string) {
	d := m.Deployment
	flags := d.Flags()
	if m.guessesImage() {
		notes = append(notes, m.imageAdvice())
	}
	if provider := flags.InTree(); (provider == autoscaler.AWS || provider == autoscaler.Azure) && d.Sidecar() == nil && flags.Last("cloud-config") != "" {
		notes = append(notes, "Motley does not read the in-tree provider's --cloud-config. See with `motley plan` whether its variables are enough.")
	}
	if sidecar := d.Sidecar(); sidecar != nil {
		_, lost := flags.Groups().Under(autoscaler.FlagsOf(sidecar).Groups())
		for _, spec := range lost {
			notes = append(notes, "Cluster Autoscaler's --nodes="+spec+" differs from Motley's own flag for that group, which stays and wins.")
		}
	}
	if slices.Contains([]autoscaler.SetUp{autoscaler.HetznerK3s, autoscaler.KubeHetzner, autoscaler.HcloudK8s}, d.SetUp()) {
		notes = append(notes, fmt.Sprintf("Leave the autoscaler turned on in %s. Turning it off also stops it from writing the pools' cloud-init, which Motley reads.", d.SetUp()))
	}
	return notes
}
