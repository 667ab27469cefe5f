package main

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/motleyproc"
	"github.com/motley/motley/test/sim/liarsim"
)

const liarGroup = "liar/workers"

func (d *demo) lie() error {
	d.heading("A lying plugin is stopped")
	cloud := &liarsim.Cloud{}
	server := httptest.NewServer(cloud)
	defer server.Close()
	for _, machine := range cloud.Add("workers", 3) {
		d.others = append(d.others, autoscaler.Node{Name: machine.NodeName(), ProviderID: machine.ProviderID()})
	}
	databases := cloud.Add("databases", 5)
	configure := func(revision liarsim.Revision) error {
		return os.WriteFile(filepath.Join(d.plugins, "liar.yaml"), revision.Manifest(server.URL), 0o600)
	}

	d.say("A second cloud has 3 of this cluster's nodes, in a group of at most 4, and 5 database servers.")
	err := errors.Join(configure(liarsim.Revision{Version: "1", MaxSize: 4}), d.drop("liar", "./test/harness/fixtures/liar"), d.awaitState("node-3", "managed"))
	if err != nil {
		return err
	}

	d.say("Version 2 of its plugin forgets to filter by label, and lists all 8 as the group's.")
	err = errors.Join(configure(liarsim.Revision{Version: "2", MaxSize: 4, ForgetFilter: true}), d.awaitStatus(func(status motleyproc.Status) bool {
		return slices.ContainsFunc(status.Plugins, func(p motleyproc.Plugin) bool { return p.Name == "liar" && p.Rejection != "" })
	}))
	if err != nil {
		return err
	}

	d.say("That version is rejected. Now the cloud itself ignores the filter, so version 1 tells the same lie.")
	cloud.SetFaults(liarsim.Faults{IgnoreFilter: true})
	err = d.awaitStatus(func(status motleyproc.Status) bool {
		return slices.ContainsFunc(status.Groups, func(g motleyproc.Group) bool { return g.ID == liarGroup && g.Frozen != "" })
	})
	if err != nil {
		return err
	}

	d.say("The group is frozen. Cluster Autoscaler deletes machines that have no Node, so this program asks for that.")
	d.say("NodeGroupDeleteNodes(%s, the %d database servers)", liarGroup, len(databases))
	var strays []autoscaler.Node
	for _, machine := range databases {
		strays = append(strays, autoscaler.FakeNode(machine.ProviderID()))
	}
	_ = d.ca.Delete(d.ctx, liarGroup, strays...) // What counts is what reaches the cloud.
	listed := cloud.Requests().Lists
	err = errors.Join(d.loopUntil(func(autoscaler.View) bool { return cloud.Requests().Lists > listed+1 }), d.show("status"))
	deletes := cloud.Requests().Deletes
	d.say("The cloud got %d requests to delete, and still has its %d machines.", deletes, len(cloud.Machines()))
	if deletes > 0 {
		return fmt.Errorf("the lie cost %d machines", deletes)
	}
	return err
}

func (d *demo) awaitStatus(done func(motleyproc.Status) bool) error {
	return d.loopUntil(func(autoscaler.View) bool {
		status, _ := d.motley.Status() // A dead Motley fails the next loop.
		return done(status)
	})
}
