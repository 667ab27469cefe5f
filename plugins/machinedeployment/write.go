package main

import (
	"context"
	"encoding/json"

	"github.com/motley/motley/sdk"
)

// errConflict means that the object changed after it was read, and that the write did nothing.
var errConflict = &sdk.Error{Kind: sdk.Transient, Message: "the group or its Machine keeps changing"}

// mergePatch applies only to the version of the object that was read. With its type and name it is a whole Scale.
type mergePatch struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Metadata   struct {
		Name            string             `json:"name,omitempty"`
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec *scaleSpec `json:"spec,omitempty"`
}

type scaleSpec struct {
	Replicas int `json:"replicas"`
}

func (s *scalable) scale(ctx context.Context, replicas int) error {
	scale := mergePatch{APIVersion: "autoscaling/v1", Kind: "Scale", Spec: &scaleSpec{replicas}}
	scale.Metadata.Name, scale.Metadata.ResourceVersion = s.name, s.resourceVersion
	return write(ctx, s.api.path(s.namespace, resourceOf(s.kind), s.name, "scale"), scale, func() (any, error) { return scale, nil })
}

// setMark removes the mark for nil.
func (s *scalable) setMark(ctx context.Context, m machine, value *string) error {
	path := s.api.path(m.namespace, "machines", m.name)
	var marking mergePatch
	marking.Metadata.ResourceVersion, marking.Metadata.Annotations = m.resourceVersion, map[string]*string{s.api.markKey(): value}
	return write(ctx, path, marking, func() (any, error) { return annotated(ctx, path, marking) })
}

// annotated returns the whole object with the patch's annotations. It keeps the fields that the plugin does not know.
func annotated(ctx context.Context, path string, c mergePatch) (map[string]json.RawMessage, error) {
	reply, err := get(ctx, path)
	if err != nil {
		return nil, err
	}
	current := newObject(reply)
	if current.resourceVersion != c.Metadata.ResourceVersion {
		return nil, errConflict
	}
	for key, value := range c.Metadata.Annotations {
		delete(current.annotations, key)
		if value != nil {
			current.annotations[key] = *value
		}
	}
	whole, metadata := rawFields(reply), rawFields(reply.Get("metadata"))
	metadata["annotations"], err = json.Marshal(current.annotations)
	if err != nil {
		return nil, err
	}
	whole["metadata"], err = json.Marshal(metadata)
	return whole, err
}

// write patches an object. Where the role forbids that it updates it, which the in-tree provider's roles allow instead.
func write(ctx context.Context, path string, patch mergePatch, whole func() (any, error)) error {
	status, err := send(ctx, "PATCH", path, "application/merge-patch+json", patch)
	if status == 403 {
		// If the manifest or the role allows no update either, the first refusal says what to grant.
		updateErr := update(ctx, path, whole)
		if kind := sdk.KindOf(updateErr); kind != sdk.Unauthorized && kind != sdk.Misconfigured {
			err = updateErr
		}
	}
	if sdk.KindOf(err) == sdk.NotFound {
		return sdk.Errorf(sdk.Failed, "%v", err) // Whether the Machine to delete is gone is for the next read to say.
	}
	return err
}

func update(ctx context.Context, path string, whole func() (any, error)) error {
	object, err := whole()
	if err == nil {
		_, err = send(ctx, "PUT", path, "application/json", object)
	}
	return err
}

func send(ctx context.Context, method, path, contentType string, object any) (status int, _ error) {
	body, err := json.Marshal(object)
	if err != nil {
		return 0, err
	}
	res, err := writer.Do(ctx, sdk.Request{Method: method, URL: path + "?fieldManager=motley", Body: body, Header: map[string]string{"Content-Type": contentType}})
	if res.Status == 409 {
		err = errConflict
	}
	return res.Status, err
}
