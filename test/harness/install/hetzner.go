package install

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// HetznerToken is the token in [HetznerEnv].
const HetznerToken = "a-simulated-project-token"

// HetznerEnv returns the variables that run pools, each given as min:max:type:location:name, at a simulator's endpoint.
func HetznerEnv(tb testing.TB, endpoint string, pools ...string) []corev1.EnvVar {
	tb.Helper()
	type nodeConfig struct {
		CloudInit string `json:"cloudInit"`
	}
	config := struct {
		Images map[string]string     `json:"imagesForArch"`
		Pools  map[string]nodeConfig `json:"nodeConfigs"`
	}{map[string]string{"amd64": "ubuntu-24.04", "arm64": "ubuntu-24.04"}, map[string]nodeConfig{}}
	for _, pool := range pools {
		config.Pools[pool[strings.LastIndex(pool, ":")+1:]] = nodeConfig{"#cloud-config\n"}
	}
	encoded, err := json.Marshal(config)
	if err != nil {
		tb.Fatal(err)
	}
	return []corev1.EnvVar{
		{Name: "HCLOUD_ENDPOINT", Value: endpoint},
		{Name: "HCLOUD_TOKEN", Value: HetznerToken},
		{Name: "HCLOUD_CLUSTER_CONFIG", Value: base64.StdEncoding.EncodeToString(encoded)},
	}
}
