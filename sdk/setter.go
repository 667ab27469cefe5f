package sdk

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Setter copies what an operator wrote into a group. An invalid entry changes nothing but
// the group's warnings, so the group scales on with what it had. Space around a value is dropped.
type Setter struct {
	group  *Group
	source string
}

// Set returns a Setter for one setting. Source names that setting as the operator wrote it,
// such as "the tag team" or "labels.team", and starts the warning: "SOURCE is ignored: WHY".
//
// A Setter gives the group a Template if it needs one, and changes an existing one in place.
func Set(group *Group, source string) Setter { return Setter{group, source} }

// Ignore warns that the setting is ignored because of err. It does nothing for nil.
func (s Setter) Ignore(err error) {
	if err != nil {
		s.group.Warnings = append(s.group.Warnings, Problem{Cause: s.source + " is ignored: " + err.Error(), Fix: "Correct it, or remove it."})
	}
}

func (s Setter) template() *Template {
	if s.group.Template == nil {
		s.group.Template = &Template{}
	}
	return s.group.Template
}

// Label sets a label of the template.
func (s Setter) Label(key, value string) {
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	if err := CheckLabel(key, value); err != nil {
		s.Ignore(err)
		return
	}
	put(&s.template().Labels, key, value)
}

// Taint adds a taint to the template, in place of any with the same key and effect.
func (s Setter) Taint(taint Taint) {
	key, value := strings.TrimSpace(taint.Key), strings.TrimSpace(taint.Value)
	effect, known := taintEffect(taint.Effect)
	err := CheckLabel(key, value)
	if err == nil && !known {
		err = fmt.Errorf("the effect %.40q is not NoSchedule, PreferNoSchedule or NoExecute", taint.Effect)
	}
	if err != nil {
		s.Ignore(err)
		return
	}
	template := s.template()
	for i, other := range template.Taints {
		if other.Key == key && other.Effect == effect {
			template.Taints[i].Value = value
			return
		}
	}
	template.Taints = append(slices.Clip(template.Taints), Taint{Key: key, Value: value, Effect: effect})
}

// TaintText is Taint for kubectl's form, KEY=VALUE:EFFECT or KEY:EFFECT.
func (s Setter) TaintText(text string) {
	taint, err := ParseTaint(text)
	if err != nil {
		s.Ignore(err)
		return
	}
	s.Taint(taint)
}

// Capacity sets how much of a resource the template has.
func (s Setter) Capacity(resource, quantity string) {
	if quantity, ok := s.quantity(resource, quantity); ok {
		put(&s.template().Capacity, resource, quantity)
	}
}

// Allocatable sets how much of a resource is left for pods.
func (s Setter) Allocatable(resource, quantity string) {
	if quantity, ok := s.quantity(resource, quantity); ok {
		put(&s.template().Allocatable, resource, quantity)
	}
}

func (s Setter) quantity(resource, quantity string) (trimmed string, ok bool) {
	trimmed = strings.TrimSpace(quantity)
	err := CheckLabel(resource, "")
	if err == nil {
		_, err = ParseQuantity(trimmed)
	}
	s.Ignore(err)
	return trimmed, err == nil
}

// Option sets one of the group's [Options] by its name in any letter case, such as scaleDownUnneededTime.
func (s Setter) Option(name, value string) { s.Ignore(s.group.SetOption(name, value)) }

// HourlyPrice sets the cost of one machine.
func (s Setter) HourlyPrice(text string) {
	const absurd = 1e15 // The bound also keeps out infinity, which JSON cannot carry.
	price, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || !(price >= 0 && price < absurd) {
		s.Ignore(fmt.Errorf("%.40q is not a price such as 0.05", text))
		return
	}
	s.group.HourlyPrice = price
}

func put(entries *map[string]string, key, value string) {
	if *entries == nil {
		*entries = map[string]string{}
	}
	(*entries)[key] = value
}

// DropIncompleteTemplate removes a template that lacks cpu or memory, which the host would refuse.
// A group without a template grows only while it has a Node for Cluster Autoscaler to copy.
func DropIncompleteTemplate(group *Group) {
	if t := group.Template; t != nil && (t.Capacity["cpu"] == "" || t.Capacity["memory"] == "") {
		group.Template = nil
	}
}
