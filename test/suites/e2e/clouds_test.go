//go:build e2e

package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/test/sim/awssim"
)

func TestFiveCloudsScaleWhileOneIsDown(t *testing.T) {
	w := newWorld(t)
	w.addForeignNodes()
	hetzner, aws, azure, openstack, proxmox := w.addHetzner(workers), w.addAWS(), w.addAzure(), w.addOpenStack(), w.addProxmox()
	aws.AddGroup(awssim.Group{Name: "burst", Max: 5})
	w.values.Nodes = append(w.values.Nodes, "aws:0:5:burst")
	clouds := map[string]struct {
		needs func(*corev1.Pod)
		count func() int
	}{
		"hetzner":   {selecting(poolLabel, "workers"), func() int { return len(hetzner.Servers()) }},
		"aws":       {selecting(corev1.LabelTopologyRegion, awsRegion), func() int { return len(aws.Instances()) }},
		"azure":     {selecting("cloud", "azure"), azure.count},
		"openstack": {selecting("cloud", "openstack"), openstack.count},
		"proxmox":   {selecting("cloud", "proxmox"), proxmox.count},
	}
	// upAndDown leaves a pod pending for the cloud that is down.
	upAndDown := func(down string, others ...string) {
		t.Helper()
		w.addPod("waiting-for-"+down, clouds[down].needs)
		w.awaitProblem(down, "transient")
		for _, name := range others {
			w.addPod(name, clouds[name].needs)
		}
		for _, name := range others {
			w.awaitRunning(name)
		}
		for _, name := range others {
			if machines := clouds[name].count(); machines != 1 {
				t.Errorf("while %s is down, one pod bought %d machines of %s", down, machines, name)
			}
			w.deletePod(name)
		}
		for _, name := range others {
			w.await(name+" has no machine", func() bool { return clouds[name].count() == 0 })
		}
	}

	azure.setDown(true)
	w.start()
	upAndDown("azure", "hetzner", "aws", "openstack", "proxmox")

	azure.setDown(false)
	node := w.awaitRunning("waiting-for-azure")
	w.deletePod("waiting-for-azure")
	w.awaitGone(node)
	openstack.setDown(true)
	upAndDown("openstack", "hetzner", "aws", "azure", "proxmox")
	w.expectNoFailedCall()
}
