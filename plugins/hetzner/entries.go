package main

import (
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/skim"
)

var reservable = []string{"cpu", "memory", "ephemeral-storage"}

// reservation is in cores or bytes.
type reservation struct {
	amount float64
	origin string
}

// droppableFields are the settings without which a server still joins the right network. A bad entry among them costs only itself.
func (p *pool) droppableFields(d decoder) fields {
	return fields{
		"labels": d.texts(func(key, path, text string) { p.set(path).Label(key, text) }),
		"options": d.texts(func(name, path, text string) {
			if text != "" {
				p.set(path).Option(name, text)
			}
		}),
		"taints":                p.taintList(d),
		"serverLabels":          d.texts(func(key, path, text string) { p.addServerLabel(d, key, path, text) }),
		"reserved":              d.into(p.reservedFields(d)),
		"omitLabels":            d.into(&p.omitLabels),
		"maxPods":               d.into(&p.maxPods),
		"memoryOverheadPercent": d.into(&p.memoryOverheadPercent),
		"creationTimeout":       d.into(&p.creationTimeout),
	}
}

func (p *pool) set(path string) sdk.Setter { return sdk.Set(&p.described, path) }

func (p *pool) taintList(d decoder) visitor {
	return func(path string, list skim.Value) {
		for i, value := range asList(list) {
			path := path + "[" + strconv.Itoa(i) + "]"
			if !value.IsObject() {
				d.refuse(path, "an object with key, value and effect")
				continue
			}
			var taint sdk.Taint
			var faults findings
			strict := decoder{wrong: &faults, unknown: d.ignored, ignored: d.ignored}
			strict.decode(path, value, fields{"key": &taint.Key, "value": &taint.Value, "effect": &taint.Effect})
			if len(faults) > 0 {
				d.ignored.addf("%s is ignored: %s", path, faults)
			} else {
				p.set(path).Taint(taint)
			}
		}
	}
}

func (p *pool) addServerLabel(d decoder, key, path, value string) {
	switch err := sdk.CheckLabel(key, value); {
	case err != nil:
		p.set(path).Ignore(err)
	case strings.HasPrefix(key, "hetzner.cloud/"):
		d.ignored.addf("%s is ignored: Hetzner keeps that prefix for itself", path)
	case key == clusterLabel || key == userDataLabel || key == poolLabel && value != p.name:
		d.ignored.addf("%s is ignored: Motley sets that label", path)
	default:
		p.serverLabels[key] = value
	}
}

func (p *pool) reservedFields(d decoder) fields {
	keys := fields{}
	for _, resource := range reservable {
		keys[resource] = d.text(func(path, text string) {
			amount, err := sdk.ParseQuantity(text)
			if err != nil {
				p.set(path).Ignore(err)
				return
			}
			p.reserved[resource] = reservation{amount, path}
		})
	}
	return keys
}
