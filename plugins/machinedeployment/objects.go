package main

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// object is any Kubernetes object. Its spec and status are parsed only as far as they are asked.
type object struct {
	namespace, name, uid, resourceVersion string
	generation                            int64
	ownerUID, ownerKind                   string
	deleting                              bool
	deletionTimestamp                     string
	labels, annotations                   map[string]string
	spec, status                          gjson.Result
}

func newObject(item gjson.Result) object {
	fields := item.Map()
	meta := fields["metadata"].Map()
	o := object{
		namespace: meta["namespace"].Str, name: meta["name"].Str, uid: meta["uid"].Str,
		resourceVersion: meta["resourceVersion"].Str, generation: meta["generation"].Int(),
		deleting: meta["deletionTimestamp"].Str != "", deletionTimestamp: meta["deletionTimestamp"].Str,
		labels: texts(meta["labels"]), annotations: texts(meta["annotations"]),
		spec: fields["spec"], status: fields["status"],
	}
	for _, owner := range meta["ownerReferences"].Array() {
		if owner.Get("controller").Bool() {
			o.ownerUID, o.ownerKind = owner.Get("uid").Str, owner.Get("kind").Str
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

func rawFields(value gjson.Result) map[string]json.RawMessage {
	all := map[string]json.RawMessage{}
	for key, field := range value.Map() {
		all[key] = json.RawMessage(field.Raw)
	}
	return all
}

func (o object) replicas() int { return int(o.spec.Get("replicas").Int()) }

// hasCondition also looks where v1beta1 keeps the conditions of its successor.
func (o object) hasCondition(kind, status string) bool {
	for _, path := range []string{"conditions", "v1beta2.conditions"} {
		for _, condition := range o.status.Get(path).Array() {
			if condition.Get("type").Str == kind && condition.Get("status").Str == status {
				return true
			}
		}
	}
	return false
}

// paused is about reconciliation. A MachineDeployment's spec.paused stops only rollouts, and it still scales.
func (o object) paused() bool {
	_, annotated := o.annotations[clusterAPIGroup+"/paused"]
	return annotated || o.hasCondition("Paused", "True")
}

const stuckAfter = 5 * time.Minute

// machine is the little that is kept of a Machine, whose text takes kilobytes.
type machine struct {
	namespace, name, resourceVersion, ownerUID, ownerKind string
	// alias is what its Node is claimed by until that has the annotation with its name.
	alias                         string
	providerID, nodeName, failure string
	deleting, unhealthy           bool
	// stuck is set once its deletion has taken so long that waiting for a replacement would starve pods.
	stuck bool
	// marked is set while it has the annotation that ranks it first for deletion.
	marked, markedByUs bool
}

func (a api) newMachine(o object) machine {
	status := o.status.Map()
	mark, marked := o.annotations[a.markKey()]
	m := machine{
		namespace: o.namespace, name: o.name, resourceVersion: o.resourceVersion, ownerUID: o.ownerUID, ownerKind: o.ownerKind,
		providerID: o.spec.Get("providerID").Str, nodeName: status["nodeRef"].Get("name").Str,
		deleting: o.deleting, marked: marked, markedByUs: mark == ourMark,
		unhealthy: o.hasCondition("NodeHealthy", "False") || o.hasCondition("HealthCheckSucceeded", "False"),
	}
	if since, err := time.Parse(time.RFC3339, o.deletionTimestamp); err == nil {
		m.stuck = time.Since(since) > stuckAfter
	}
	switch {
	case a.group == kubeOneGroup:
		m.alias = o.uid
	case o.ownerKind == poolKind:
		m.alias = m.providerID
	}
	old := status["deprecated"].Get("v1beta1").Map()
	reason := cmp.Or(status["errorReason"].Str, status["failureReason"].Str, old["failureReason"].Str)
	message := cmp.Or(status["errorMessage"].Str, status["failureMessage"].Str, old["failureMessage"].Str)
	m.failure = strings.Trim(reason+": "+message, ": ")
	if m.failure == "" && status["phase"].Str == "Failed" {
		m.failure = "its phase is Failed"
	}
	// A piece of a page would keep the whole page in memory.
	for _, text := range []*string{&m.namespace, &m.name, &m.resourceVersion, &m.ownerUID, &m.ownerKind, &m.alias, &m.providerID, &m.nodeName} {
		*text = strings.Clone(*text)
	}
	return m
}

func (m machine) id() string   { return m.namespace + "/" + m.name }
func (m machine) joined() bool { return m.nodeName != "" }
