package controlplane

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// CreateOldNode adds a Node that joined long ago, for rules that exempt new ones.
// The API server would stamp it with the present, so it goes straight into etcd.
func (c *Cluster) CreateOldNode(tb testing.TB, node *corev1.Node, age time.Duration) {
	tb.Helper()
	node = node.DeepCopy()
	node.APIVersion, node.Kind, node.UID = "v1", "Node", uuid.NewUUID()
	node.CreationTimestamp = metav1.NewTime(time.Now().Add(-age))
	value, err := json.Marshal(node)
	if err != nil {
		tb.Fatal(err)
	}
	put, err := json.Marshal(map[string][]byte{"key": []byte("/registry/minions/" + node.Name), "value": value})
	if err != nil {
		tb.Fatal(err)
	}
	reply, err := http.Post(c.env.ControlPlane.Etcd.URL.JoinPath("v3/kv/put").String(), "application/json", bytes.NewReader(put))
	if err != nil {
		tb.Fatal(err)
	}
	defer reply.Body.Close()
	_, _ = io.Copy(io.Discard, reply.Body) // Then the connection serves the next Node too.
	if reply.StatusCode != http.StatusOK {
		tb.Fatalf("writing Node %s to etcd: %s", node.Name, reply.Status)
	}
}
