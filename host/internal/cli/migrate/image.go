package migrate

import (
	"fmt"
	"path"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/motley/motley/host/internal/text"
)

// image never upgrades a sidecar unasked. Without a registry, it is the name that `make image` gives.
func (m Migration) image() string {
	switch sidecar := m.Deployment.Sidecar(); {
	case m.Image != "":
		return m.Image
	case sidecar != nil:
		return sidecar.Image
	}
	// Go ends the version of a changed checkout with +dirty, and a tag cannot have a plus.
	return path.Join(m.Registry, "motley") + ":" + strings.ReplaceAll(m.Version, "+", "-")
}

// guessesImage reports whether nothing says that the cluster can pull the image.
func (m Migration) guessesImage() bool {
	return m.Image == "" && m.Registry == "" && m.Deployment.Sidecar() == nil
}

func (m Migration) imageAdvice() string {
	return fmt.Sprintf("This motley is from no published release, so the image %s works only on nodes that have it already. Otherwise pass --image.", m.image())
}

// refuseGuess ends a script that would stop the running autoscaler for a pod whose image may not exist.
func (m Migration) refuseGuess(s *script) {
	if !m.guessesImage() {
		return
	}
	s.step("The running autoscaler would stop before the new one has started, so the image must not be a guess.")
	s.run(text.ShellWords("echo", "Nothing was changed. Run motley migrate again, and name the image with --image.") + " >&2")
	s.run("exit 1")
}

// stopsOldPodsFirst reports whether a rollout can leave no pod running while the new ones fail to start.
func (m Migration) stopsOldPodsFirst() bool {
	spec := m.Deployment.Spec
	if spec.Strategy.RollingUpdate == nil {
		return spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
	}
	replicas := int(ptr.Deref(spec.Replicas, 1))
	// The API server has checked both.
	surge, _ := intstr.GetScaledValueFromIntOrPercent(spec.Strategy.RollingUpdate.MaxSurge, replicas, true)
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(spec.Strategy.RollingUpdate.MaxUnavailable, replicas, false)
	if surge == 0 {
		unavailable = max(unavailable, 1)
	}
	return unavailable >= replicas
}
