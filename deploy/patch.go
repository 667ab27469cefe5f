// Package deploy holds the files of deploy/patch, which `motley migrate` fits to a live Deployment.
// It is here because go:embed cannot reach up a folder.
package deploy

import (
	_ "embed" // for the two files

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// Resources is the YAML of what the patch needs beside it.
//
//go:embed patch/resources.yaml
var Resources string

//go:embed patch/deployment.yaml
var patch []byte

// Pod returns a fresh copy of what the patch adds to a pod.
func Pod() *corev1.PodSpec {
	var d appsv1.Deployment
	if err := yaml.UnmarshalStrict(patch, &d); err != nil {
		panic("deploy/patch/deployment.yaml: " + err.Error())
	}
	return &d.Spec.Template.Spec
}
