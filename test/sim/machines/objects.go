package machines

import (
	"context"
	"encoding/json"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// object has the fields of all three kinds that the controller uses.
type object struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas   *int   `json:"replicas,omitempty"`
		ProviderID string `json:"providerID,omitempty"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64    `json:"observedGeneration,omitempty"`
		NodeRef            *nodeRef `json:"nodeRef,omitempty"`
		Phase              string   `json:"phase,omitempty"`
		FailureMessage     string   `json:"failureMessage,omitempty"`
		ErrorMessage       string   `json:"errorMessage,omitempty"`
	} `json:"status"`
}

type nodeRef struct {
	Name string `json:"name"`
}

func (o object) failed() bool { return o.Status.FailureMessage+o.Status.ErrorMessage != "" }

func (c *Controller) child(kind, name string, owner *object) object {
	o := object{TypeMeta: metav1.TypeMeta{APIVersion: c.api.String(), Kind: kind}, ObjectMeta: metav1.ObjectMeta{Name: name}}
	if owner != nil {
		o.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
	}
	return o
}

func (c *Controller) at(request *rest.Request, kind, name string) *rest.Request {
	return request.AbsPath(path.Join("/apis", c.api.String(), "namespaces", c.namespace, plural(kind), name))
}

func (c *Controller) list(ctx context.Context, kind string) ([]object, error) {
	body, err := c.at(c.client.Get(), kind, "").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	var list struct{ Items []object }
	err = json.Unmarshal(body, &list)
	return list.Items, err
}

func (c *Controller) create(ctx context.Context, o object) error {
	body, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return c.at(c.client.Post(), o.Kind, "").SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
}

func (c *Controller) patch(ctx context.Context, kind, name, patch string) error {
	return c.at(c.client.Patch(types.MergePatchType), kind, name).Body([]byte(patch)).Do(ctx).Error()
}
