package install_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"testing"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
)

// trustingValues returns values with a new key.
func trustingValues(t *testing.T) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	must(t, err)
	return fmt.Sprintf("trustedKeys: {team: %q}\n", pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))
}

func TestChartDecidesWhichConfigMapsAreTrusted(t *testing.T) {
	cluster := controlplane.Shared(t)
	namespace := cluster.Namespace(t)
	cluster.Apply(t, namespace, `{apiVersion: v1, kind: ConfigMap, metadata: {name: acme, labels: {motley/plugin: acme}}, data: {acme.wasm: "unsigned"}}`)
	checksum := func() string {
		return cluster.Kubectl(t, "-n", namespace, "get", "deployment", namespace, "-o=jsonpath={.spec.template.metadata.annotations.checksum/trusted-keys}")
	}

	release(t, namespace, trustingValues(t)+"maxHourlyCost: 12.5")
	status := install.NewPod(t, cluster, namespace, namespace).StartMotley().Status()
	if _, ok := status.Problem("acme", "rejected", "signed"); !ok {
		t.Errorf("the module is not rejected for its signature: %+v", status.Problems)
	}

	before := checksum()
	release(t, namespace, trustingValues(t)+"configMapPlugins: false")
	if checksum() == before {
		t.Error("another key does not restart the pods")
	}
	for _, plugin := range install.NewPod(t, cluster, namespace, namespace).StartMotley().Status().Plugins {
		if plugin.Name == "acme" {
			t.Errorf("the ConfigMap's plugin is still %s", plugin.State)
		}
	}
}
