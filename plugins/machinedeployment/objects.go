package main

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// object is any Kubernetes object. Its spec and status are parsed only as far as they are asked.
type object struct {
	namespace, name, uid, resourceVersion string
	generation                            int64
	ownerUID                              string
	deleting                              bool
	labels, annotations                   map[string]string
	spec, status                          gjson.Result
}

func newObject(item gjson.Result) object {
	fields := item.Map()
	meta := fields["metadata"].Map()
	o := object{
		namespace: meta["namespace"].Str, name: meta["name"].Str, uid: meta["uid"].Str,
		resourceVersion: meta["resourceVersion"].Str, generation: meta["generation"].Int(),
		deleting: meta["deletionTimestamp"].Str != "",
		labels:   texts(meta["labels"]), annotations: texts(meta["annotations"]),
		spec: fields["spec"], status: fields["status"],
	}
	for _, owner := range meta["ownerReferences"].Array() {
		if owner.Get("controller").Bool() {
			o.ownerUID = owner.Get("uid").Str
		}
	}
	return o
}

func texts(value gjson.Result) map[string]string {
	all := map[string]string{}
	for key, text := range value.Map() {
		all[key] = text.String()
	}
	return all
}

func (o object) replicas() int { return int(o.spec.Get("replicas").Int()) }

// condition returns the status of a condition: True, False, Unknown or "".
func (o object) condition(kind string) string {
	for _, condition := range o.status.Get("conditions").Array() {
		if condition.Get("type").Str == kind {
			return condition.Get("status").Str
		}
	}
	return ""
}

// machine is the little that is kept of a Machine, whose text takes kilobytes.
type machine struct {
	namespace, name, resourceVersion, ownerUID string
	providerID, nodeName, failure              string
	deleting, unhealthy                        bool
	// marked is set while it has the annotation that ranks it first for deletion.
	marked, markedByUs bool
}

func (a api) newMachine(o object) machine {
	status := o.status.Map()
	mark, marked := o.annotations[a.markKey()]
	m := machine{
		namespace: o.namespace, name: o.name, resourceVersion: o.resourceVersion, ownerUID: o.ownerUID,
		providerID: o.spec.Get("providerID").Str, nodeName: status["nodeRef"].Get("name").Str,
		deleting: o.deleting, marked: marked, markedByUs: mark == ourMark,
		unhealthy: a.ranksIllHealthFirst() && (o.condition("NodeHealthy") == "False" || o.condition("HealthCheckSucceeded") == "False"),
	}
	old := status["deprecated"].Get("v1beta1").Map()
	reason := cmp.Or(status["errorReason"].Str, status["failureReason"].Str, old["failureReason"].Str)
	message := cmp.Or(status["errorMessage"].Str, status["failureMessage"].Str, old["failureMessage"].Str)
	m.failure = strings.Trim(reason+": "+message, ": ")
	if m.failure == "" && status["phase"].Str == "Failed" {
		m.failure = "its phase is Failed"
	}
	// A piece of a page would keep the whole page in memory.
	for _, text := range []*string{&m.namespace, &m.name, &m.resourceVersion, &m.ownerUID, &m.providerID, &m.nodeName} {
		*text = strings.Clone(*text)
	}
	return m
}

func (m machine) id() string   { return m.namespace + "/" + m.name }
func (m machine) joined() bool { return m.nodeName != "" }

type deployment struct {
	object
	api      api
	sets     []object
	machines []machine
}

func (d *deployment) groupName() string { return "MachineDeployment/" + d.namespace + "/" + d.name }

func (d *deployment) clusterName() string {
	return cmp.Or(d.spec.Get("clusterName").Str, d.labels[d.api.group+"/cluster-name"])
}

// live returns the Machines that are not being deleted.
func (d *deployment) live() []machine {
	return slices.DeleteFunc(slices.Clone(d.machines), func(m machine) bool { return m.deleting })
}

// read returns the MachineDeployments of a namespace, or of all, with what they own.
// They are read first, so that their resourceVersion is older than everything else that a change relies on.
func (a api) read(ctx context.Context, namespace string) ([]*deployment, error) {
	var deployments []*deployment
	byUID, bySetUID := map[string]*deployment{}, map[string]*deployment{}
	if err := a.each(ctx, namespace, "machinedeployments", func(o object) {
		byUID[o.uid] = &deployment{object: o, api: a}
		deployments = append(deployments, byUID[o.uid])
	}); err != nil {
		return nil, err
	}
	if err := a.each(ctx, namespace, "machinesets", func(set object) {
		if d := byUID[set.ownerUID]; d != nil {
			d.sets, bySetUID[set.uid] = append(d.sets, set), d
		}
	}); err != nil {
		return nil, err
	}
	if err := a.each(ctx, namespace, "machines", func(o object) {
		if d := bySetUID[o.ownerUID]; d != nil {
			d.machines = append(d.machines, a.newMachine(o))
		}
	}); err != nil {
		return nil, err
	}
	return deployments, nil
}
