package nodeview

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/sdk/abi"
)

const (
	pageSize     = 100
	pageTimeout  = time.Minute
	watchSeconds = 300
	firstPause   = 250 * time.Millisecond
	longestPause = 10 * time.Second
)

// Observer hears of the cluster's Nodes.
type Observer interface {
	// ReplaceNodes gives every Node. The view is current from then until NodesUnknown.
	ReplaceNodes(nodes []guard.Node)
	UpdateNode(node guard.Node)
	RemoveNode(name string)
	// NodesUnknown says why the view is not current. forbidden is set if RBAC is the cause.
	NodesUnknown(cause error, forbidden bool)
}

// Watch keeps an observer current until ctx ends.
//
// An informer would hold whole Nodes while it lists, and a copy of each afterwards. It also hides
// whether it is current, which decides whether a machine can be said to have no Node.
func (c *Client) Watch(ctx context.Context, observer Observer) {
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		started := time.Now()
		err := c.listAndWatch(ctx, observer)
		if ctx.Err() != nil {
			return
		}
		observer.NodesUnknown(err, apierrors.IsForbidden(err))
		if time.Since(started) > longestPause {
			pause = firstPause
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (c *Client) listAndWatch(ctx context.Context, observer Observer) error {
	nodes, version, err := c.list(ctx)
	if err != nil {
		return err
	}
	for first := true; ; first = false {
		watcher, err := c.nodes.Watch(ctx, metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchSeconds))})
		if err != nil {
			return err
		}
		if first {
			observer.ReplaceNodes(nodes)
			nodes = nil
		}
		started := time.Now()
		if version, err = follow(watcher, version, observer); err != nil {
			return err
		}
		// client-go answers some failures to connect with a watch that has ended.
		if time.Since(started) < time.Second {
			return errors.New("the API server ended the watch at once")
		}
	}
}

func (c *Client) list(ctx context.Context) (nodes []guard.Node, version string, err error) {
	version, err = c.each(ctx, func(node *corev1.Node) { nodes = append(nodes, trim(node)) })
	return nodes, version, err
}

// All reads the Nodes once: as the guard sees them, and as Cluster Autoscaler would ask about them.
func (c *Client) All(ctx context.Context) (nodes []guard.Node, asked []abi.Node, err error) {
	_, err = c.each(ctx, func(node *corev1.Node) {
		nodes = append(nodes, trim(node))
		asked = append(asked, abi.Node{Name: node.Name, ProviderID: node.Spec.ProviderID, Labels: node.Labels, Annotations: node.Annotations})
	})
	return nodes, asked, err
}

func (c *Client) each(ctx context.Context, visit func(*corev1.Node)) (version string, _ error) {
	options := metav1.ListOptions{Limit: pageSize}
	for {
		limited, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := c.nodes.List(limited, options)
		cancel()
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		if page.Continue == "" {
			return page.ResourceVersion, nil
		}
		options.Continue = page.Continue
	}
}

// follow returns the last resource version that it saw.
func follow(watcher watch.Interface, version string, observer Observer) (string, error) {
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		node, ok := event.Object.(*corev1.Node)
		if !ok {
			return version, apierrors.FromObject(event.Object)
		}
		version = node.ResourceVersion
		switch event.Type {
		case watch.Added, watch.Modified:
			observer.UpdateNode(trim(node))
		case watch.Deleted:
			observer.RemoveNode(node.Name)
		}
	}
	return version, nil
}
