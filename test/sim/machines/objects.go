package machines

import (
	"context"
	"encoding/json"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// store is one API in one namespace.
type store struct {
	api       API
	namespace string
	client    rest.Interface
}

// object has the fields of all kinds that the controllers use.
type object struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas          *int      `json:"replicas,omitempty"`
		ProviderID        string    `json:"providerID,omitempty"`
		ProviderIDList    []string  `json:"providerIDList,omitempty"`
		InfrastructureRef reference `json:"infrastructureRef,omitzero"`
		Template          struct {
			Spec struct {
				InfrastructureRef reference `json:"infrastructureRef"`
			} `json:"spec"`
		} `json:"template,omitzero"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64       `json:"observedGeneration,omitempty"`
		NodeRef            *nodeRef    `json:"nodeRef,omitempty"`
		Phase              string      `json:"phase,omitempty"`
		FailureMessage     string      `json:"failureMessage,omitempty"`
		ErrorMessage       string      `json:"errorMessage,omitempty"`
		Conditions         []condition `json:"conditions,omitempty"`
	} `json:"status"`
}

type nodeRef struct {
	Name string `json:"name"`
}

type reference struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

type condition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
}

func (o object) unhealthy() bool {
	return o.Status.NodeRef == nil || slices.Contains(o.Status.Conditions, condition{"NodeHealthy", "False"})
}

func (o object) failed() bool { return o.Status.FailureMessage+o.Status.ErrorMessage != "" }

func (s store) child(kind, name string, owner *object) object {
	o := object{TypeMeta: metav1.TypeMeta{APIVersion: s.api.String(), Kind: kind}, ObjectMeta: metav1.ObjectMeta{Name: name}}
	if owner != nil {
		o.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
	}
	return o
}

func (s store) at(request *rest.Request, kind, name string) *rest.Request {
	return request.AbsPath(path.Join("/apis", s.api.String(), "namespaces", s.namespace, plural(kind), name))
}

func (s store) list(ctx context.Context, kind string) ([]object, error) {
	body, err := s.at(s.client.Get(), kind, "").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	var list struct{ Items []object }
	err = json.Unmarshal(body, &list)
	return list.Items, err
}

func (s store) create(ctx context.Context, o object) error {
	body, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return s.at(s.client.Post(), o.Kind, "").SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
}

func (s store) patch(ctx context.Context, kind, name, patch string) error {
	return s.at(s.client.Patch(types.MergePatchType), kind, name).Body([]byte(patch)).Do(ctx).Error()
}

func (s store) delete(ctx context.Context, kind, name string) error {
	return s.at(s.client.Delete(), kind, name).Do(ctx).Error()
}

func owned(objects []object, owner object) []object {
	return slices.DeleteFunc(slices.Clone(objects), func(o object) bool { return !metav1.IsControlledBy(&o, &owner) })
}
