package migrate

import (
	"cmp"
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/motley/motley/deploy"
)

// resource is any object of deploy/patch/resources.yaml.
type resource struct {
	metav1.TypeMeta
	Metadata struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace,omitempty"`
	} `json:"metadata"`
	StringData map[string]string   `json:"stringData,omitempty"`
	Rules      []rbacv1.PolicyRule `json:"rules,omitempty"`
	RoleRef    *rbacv1.RoleRef     `json:"roleRef,omitempty"`
	Subjects   []rbacv1.Subject    `json:"subjects,omitempty"`
}

// resources fits that file to the Deployment.
func (m Migration) resources() (all []resource, _ error) {
	d := m.Deployment
	// Motleys in two namespaces must not take over each other's cluster-wide objects.
	suffix := ""
	if d.Namespace != metav1.NamespaceSystem {
		suffix = ":" + d.Namespace
	}
	for document := range strings.SplitSeq(deploy.Resources, "\n---") {
		var r resource
		if err := yaml.UnmarshalStrict([]byte(document), &r); err != nil {
			return nil, fmt.Errorf("deploy/patch/resources.yaml: %w", err)
		}
		if r.Metadata.Namespace != "" {
			r.Metadata.Namespace = d.Namespace
		} else {
			r.Metadata.Name += suffix
		}
		if r.RoleRef != nil && r.RoleRef.Kind == "ClusterRole" {
			r.RoleRef.Name += suffix
		}
		for i := range r.Subjects {
			r.Subjects[i].Name, r.Subjects[i].Namespace = cmp.Or(d.Pod().ServiceAccountName, "default"), d.Namespace
		}
		if r.StringData != nil && d.Pod().HostNetwork {
			r.StringData[addressFile] = "address: " + socket
		}
		all = append(all, r)
	}
	return all, nil
}

func documents(all []resource) (string, error) {
	var texts []string
	for _, r := range all {
		encoded, err := yaml.Marshal(r)
		if err != nil {
			return "", err
		}
		texts = append(texts, string(encoded))
	}
	return strings.Join(texts, "---\n"), nil
}

// names returns the objects as kubectl takes them.
func names(all []resource) (names []string) {
	for _, r := range all {
		names = append(names, strings.ToLower(r.Kind)+"/"+r.Metadata.Name)
	}
	return names
}
